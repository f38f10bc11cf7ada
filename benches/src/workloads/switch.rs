//! The cost of switching between tasks.

use tokio::sync::mpsc;

use super::harness::{nanos_each, repeat, spawn_and_sum, time_rounds};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};
use crate::usage::CpuMeter;

/// Yields or round trips by each task in a round: enough to hide the cost of its spawn.
const STEPS: usize = 500;

pub fn yields<R: Runtime>(rt: &R, params: Params) -> Sample {
    let ops = params.size * STEPS;
    let task = |_| async {
        let mut yields = 0;
        while yields < STEPS {
            R::yield_now().await;
            yields += 1;
        }
        yields
    };
    rt.run(time_rounds(params, ops, move || async move {
        assert_eq!(spawn_and_sum::<R, _>(params.size, task).await, ops);
    }))
}

pub fn ping_pong<R: Runtime>(rt: &R, params: Params) -> Sample {
    let round = move || rallies::<R>(params.size, STEPS);
    rt.run(time_rounds(params, params.size * STEPS, round))
}

pub fn ping_pong_cpu<R: Runtime>(rt: &R, params: Params) -> Sample {
    // As many in a round as a hundred pairs make, so that spawns seldom wake the second worker.
    const TRIPS: usize = 100 * STEPS;
    let round = move || rallies::<R>(params.size, TRIPS);
    rt.run(async move {
        repeat(params.warm_up(), round).await;
        let meter = CpuMeter::start();
        let trips = repeat(params.time, round).await * params.size * TRIPS;
        Sample::of("cpu", meter.percent_of_a_core()).and("cpu-ns", nanos_each(meter.used(), trips))
    })
}

async fn rallies<R: Runtime>(pairs: usize, trips: usize) {
    let total = spawn_and_sum::<R, _>(pairs, move |_| rally::<R>(trips)).await;
    assert_eq!(total, pairs * trips);
}

/// Sends a number back and forth with a partner that adds one. Only Tokio charges these channels
/// to a cooperative budget.
async fn rally<R: Runtime>(trips: usize) -> usize {
    let (ping, mut pings) = mpsc::channel(1);
    let (pong, mut pongs) = mpsc::channel(1);
    let partner = R::spawn(async move {
        while let Some(ball) = pings.recv().await {
            pong.send(ball + 1).await.expect("the server waits");
        }
    });
    let mut ball = 0_usize;
    for _ in 0..trips {
        ping.send(ball).await.expect("the partner waits");
        ball = pongs.recv().await.expect("the partner answers");
    }
    drop(ping);
    partner.await;
    ball
}
