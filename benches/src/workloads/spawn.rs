//! The cost of starting and finishing a task.

use std::time::Instant;

use futures::channel::oneshot;

use super::harness::{Latch, nanos_each, spawn_and_sum, sum_below, time_rounds};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};

pub fn from_task<R: Runtime>(rt: &R, params: Params) -> Sample {
    rt.run(spawn_and_join::<R>(params))
}

pub fn from_block_on<R: Runtime>(rt: &R, params: Params) -> Sample {
    rt.block_on(spawn_and_join::<R>(params))
}

async fn spawn_and_join<R: Runtime>(params: Params) -> Sample {
    let n = params.size;
    let round = move || async move {
        let sum = spawn_and_sum::<R, _>(n, |i| async move { i }).await;
        assert_eq!(sum, sum_below(n));
    };
    time_rounds(params, n, round).await
}

pub fn detached<R: Runtime>(rt: &R, params: Params) -> Sample {
    let latch = Latch::leak();
    rt.run(time_rounds(params, params.size, move || {
        latch.set(params.size);
        for _ in 0..params.size {
            R::detach(async move { latch.count_down() });
        }
        latch.wait()
    }))
}

pub fn detached_from_outside<R: Runtime>(rt: &R, params: Params) -> Sample {
    let latch = Latch::leak();
    // This executor only parks the thread, which stays a stranger to the runtime under test.
    futures::executor::block_on(time_rounds(params, params.size, || {
        latch.set(params.size);
        for _ in 0..params.size {
            rt.detach_outside(async move { latch.count_down() });
        }
        latch.wait()
    }))
}

pub fn chain<R: Runtime>(rt: &R, params: Params) -> Sample {
    let n = params.size;
    rt.run(time_rounds(params, n, move || async move {
        let (done, sum) = oneshot::channel();
        spawn_link::<R>(n - 1, 0, done);
        assert_eq!(sum.await, Ok(sum_below(n)));
    }))
}

fn spawn_link<R: Runtime>(left: usize, sum: usize, done: oneshot::Sender<usize>) {
    R::detach(async move {
        match left {
            0 => done.send(sum).expect("the root waits"),
            _ => spawn_link::<R>(left - 1, sum + left, done),
        }
    });
}

/// Times exactly one tree: a second would find its memory already mapped, and only a fast runtime
/// would get that far.
pub fn skynet<R: Runtime>(rt: &R, params: Params) -> Sample {
    let leaves = params.size;
    rt.run(async move {
        spawn_tree::<R>(0, leaves.div_ceil(100)).await;
        let start = Instant::now();
        let sum = spawn_tree::<R>(0, leaves).await;
        let time = start.elapsed();
        assert_eq!(sum, sum_below(leaves));
        Sample::of("ns", nanos_each(time, tasks_in_tree(leaves)))
    })
}

fn spawn_tree<R: Runtime>(first: usize, leaves: usize) -> R::Task<usize> {
    R::spawn(async move {
        if leaves == 1 {
            return first;
        }
        let children: Vec<_> = subtrees(leaves)
            .map(|(offset, leaves)| spawn_tree::<R>(first + offset, leaves))
            .collect();
        let mut sum = 0;
        for child in children {
            sum += child.await;
        }
        sum
    })
}

/// Splits `leaves` at most ten ways, giving the offset and size of each part.
fn subtrees(leaves: usize) -> impl Iterator<Item = (usize, usize)> {
    let step = leaves.div_ceil(10);
    (0..leaves).step_by(step).map(move |offset| (offset, step.min(leaves - offset)))
}

fn tasks_in_tree(leaves: usize) -> usize {
    match leaves {
        1 => 1,
        _ => subtrees(leaves).fold(1, |tasks, (_, leaves)| tasks + tasks_in_tree(leaves)),
    }
}
