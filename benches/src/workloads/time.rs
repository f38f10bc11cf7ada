//! Timers, and a runtime with nothing to do.

use std::thread;
use std::time::{Duration, Instant};

use super::harness::{spawn_and_sum, sum_below, time_rounds};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample, median};
use crate::usage::{CpuMeter, sleeps_of_other_threads};

/// Timeouts by each task in a round: enough to hide the cost of its spawn.
const TIMEOUTS: usize = 200;
const LIMIT: Duration = Duration::from_secs(5);
const NAP: Duration = Duration::from_micros(200);
const PERIOD: Duration = Duration::from_millis(10);
/// Time for spinning and back-off to end after the last task.
const SETTLE: Duration = Duration::from_millis(100);

pub fn timeouts<R: Runtime>(rt: &R, params: Params) -> Sample {
    let ops = params.size * TIMEOUTS;
    let task = |_| async {
        let mut in_time = 0;
        for _ in 0..TIMEOUTS {
            in_time += usize::from(R::timeout(LIMIT, R::yield_now()).await.is_some());
        }
        in_time
    };
    rt.run(time_rounds(params, ops, move || async move {
        assert_eq!(spawn_and_sum::<R, _>(params.size, task).await, ops);
    }))
}

pub fn lateness_in_task<R: Runtime>(rt: &R, params: Params) -> Sample {
    rt.run(lateness::<R>(params))
}

pub fn lateness_in_block_on<R: Runtime>(rt: &R, params: Params) -> Sample {
    rt.block_on(lateness::<R>(params))
}

async fn lateness<R: Runtime>(params: Params) -> Sample {
    naps::<R>(params.warm_up()).await;
    Sample::of("us", median(&mut naps::<R>(params.time).await))
}

/// Sleeps again and again for `time`, and gives the microseconds by which each sleep overran.
async fn naps<R: Runtime>(time: Duration) -> Vec<f64> {
    let start = Instant::now();
    let mut overruns = Vec::new();
    while overruns.is_empty() || start.elapsed() < time {
        let asleep = Instant::now();
        R::sleep(NAP).await;
        let late = asleep.elapsed().checked_sub(NAP).expect("a sleep ended early");
        overruns.push(late.as_secs_f64() * 1e6);
    }
    overruns
}

pub fn interval<R: Runtime>(rt: &R, params: Params) -> Sample {
    let ticks_in = |time: Duration| time.div_duration_f64(PERIOD).ceil() as u32;
    let (warm_up, measured) = (ticks_in(params.warm_up()), ticks_in(params.quiet_time()));
    rt.run(async move {
        let start = Instant::now();
        let mut interval = R::interval(PERIOD);
        for _ in 0..warm_up {
            R::tick(&mut interval).await;
        }
        let meter = CpuMeter::start();
        for _ in 0..measured {
            R::tick(&mut interval).await;
        }
        let cpu = meter.percent_of_a_core();
        // gpm's and Tokio's first tick is immediate.
        assert!(start.elapsed() >= PERIOD * (warm_up + measured - 1), "ticks came early");
        Sample::of("cpu", cpu)
    })
}

/// Uses tasks and a timer first, so that any thread started on demand is there.
pub fn idle<R: Runtime>(rt: &R, params: Params) -> Sample {
    let sum = rt.run(spawn_and_sum::<R, _>(params.size, |i| async move {
        R::sleep(NAP).await;
        i
    }));
    assert_eq!(sum, sum_below(params.size));
    thread::sleep(SETTLE);

    let before = sleeps_of_other_threads();
    thread::sleep(params.quiet_time());
    let wake_ups = sleeps_of_other_threads() - before;
    Sample::of("wake-ups", wake_ups / params.quiet_time().as_secs_f64())
}
