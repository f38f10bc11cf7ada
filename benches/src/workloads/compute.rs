//! Tasks that only compute.

use std::time::{Duration, Instant};

use super::harness::{spawn_and_sum, time_rounds};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};
use crate::usage;

const SHORT: Duration = Duration::from_micros(100);
const LONG: Duration = Duration::from_millis(30);

pub fn short_tasks<R: Runtime>(rt: &R, params: Params) -> Sample {
    let expected = params.spin.compute(SHORT);
    let task = move |_| async move { usize::from(params.spin.compute(SHORT) == expected) };
    rt.run(time_rounds(params, params.size, move || async move {
        assert_eq!(spawn_and_sum::<R, _>(params.size, task).await, params.size);
    }))
}

/// Counts every thread of the process, the main one included, as each task ends.
pub fn long_tasks<R: Runtime>(rt: &R, params: Params) -> Sample {
    let expected = params.spin.compute(LONG);
    let task = move || async move {
        assert_eq!(params.spin.compute(LONG), expected);
        usage::threads()
    };
    rt.run(async move {
        let start = Instant::now();
        let tasks: Vec<_> = (0..params.size).map(|_| R::spawn(task())).collect();
        let mut threads = 0;
        for task in tasks {
            threads = threads.max(task.await);
        }
        Sample::of("ms", start.elapsed().as_secs_f64() * 1e3).and("threads", threads as f64)
    })
}
