//! Blocking, declared and undeclared.

use std::thread;
use std::time::{Duration, Instant};

use super::harness::{Latch, spawn_and_sum, sum_below, time_rounds};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};

/// Jobs by each task in a round: enough to hide the cost of its spawn.
const JOBS: usize = 200;
const STALL: Duration = Duration::from_millis(200);
const PROBE_PERIOD: Duration = Duration::from_millis(1);

pub fn empty_jobs<R: Runtime>(rt: &R, params: Params) -> Sample {
    let task = |_| async {
        let mut sum = 0;
        for i in 0..JOBS {
            sum += R::spawn_blocking(move || i).await;
        }
        sum
    };
    rt.run(time_rounds(params, params.size * JOBS, move || async move {
        let sum = spawn_and_sum::<R, _>(params.size, task).await;
        assert_eq!(sum, params.size * sum_below(JOBS));
    }))
}

pub fn stall_asleep<R: Runtime>(rt: &R, params: Params) -> Sample {
    worst_wait(rt, params, || thread::sleep(STALL))
}

pub fn stall_computing<R: Runtime>(rt: &R, params: Params) -> Sample {
    worst_wait(rt, params, move || assert_ne!(params.spin.compute(STALL), 0))
}

/// The longest time from spawn to first poll among probes sent from outside while tasks stall.
fn worst_wait<R: Runtime>(
    rt: &R,
    params: Params,
    stall: impl Fn() + Copy + Send + 'static,
) -> Sample {
    let probe = || {
        let spawned = Instant::now();
        let task = rt.spawn_outside(async move { spawned.elapsed() });
        thread::sleep(PROBE_PERIOD);
        task
    };
    let start = Instant::now();
    while start.elapsed() < params.warm_up() {
        rt.block_on(probe());
    }

    let stalled = Latch::leak();
    stalled.set(params.size);
    rt.detach_outside(async move {
        for _ in 0..params.size {
            R::detach(async move {
                stall();
                stalled.count_down();
            });
        }
    });
    let mut probes = vec![probe()];
    while !stalled.is_open() {
        probes.push(probe());
    }

    let waits = probes.into_iter().map(|probe| rt.block_on(probe));
    Sample::of("ms", waits.max().expect("a probe was sent").as_secs_f64() * 1e3)
}
