//! Pieces that the workloads share.

use std::future::poll_fn;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::task::AtomicWaker;

use crate::runtimes::{Runtime, Spawnable};
use crate::sample::{Params, Sample};

/// Warms up, then repeats a `round` of `ops` operations and gives the time for each.
pub async fn time_rounds<F: Future>(
    params: Params,
    ops: usize,
    mut round: impl FnMut() -> F,
) -> Sample {
    repeat(params.warm_up(), &mut round).await;
    let start = Instant::now();
    let rounds = repeat(params.time, &mut round).await;
    Sample::of("ns", nanos_each(start.elapsed(), rounds * ops))
}

/// Runs whole rounds, at least one, until `time` is up, and gives their number.
pub async fn repeat<F: Future>(time: Duration, mut round: impl FnMut() -> F) -> usize {
    let start = Instant::now();
    let mut rounds = 0;
    while rounds == 0 || start.elapsed() < time {
        round().await;
        rounds += 1;
    }
    rounds
}

pub fn nanos_each(time: Duration, ops: usize) -> f64 {
    time.as_nanos() as f64 / ops as f64
}

/// Spawns `task(i)` for each `i` below `count`, then awaits them in order and adds their outputs.
pub async fn spawn_and_sum<R: Runtime, F: Spawnable<Output = usize>>(
    count: usize,
    task: impl FnMut(usize) -> F,
) -> usize {
    let tasks: Vec<_> = (0..count).map(task).map(R::spawn).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await;
    }
    sum
}

/// The sum of `0..n`.
pub fn sum_below(n: usize) -> usize {
    n * (n - 1) / 2
}

/// A countdown with one waiter.
#[derive(Default)]
#[repr(align(128))] // Keeps a runtime's own data off this contended cache line.
pub struct Latch {
    left: AtomicUsize,
    waiter: AtomicWaker,
}

impl Latch {
    /// Leaked, because an `Arc` would cost each task two atomics that a goroutine doesn't pay.
    pub fn leak() -> &'static Self {
        Box::leak(Box::default())
    }

    pub fn set(&self, count: usize) {
        self.left.store(count, Release);
    }

    #[inline]
    pub fn count_down(&self) {
        match self.left.fetch_sub(1, AcqRel) {
            0 => panic!("a task ran twice"),
            1 => self.waiter.wake(),
            _ => {}
        }
    }

    pub fn is_open(&self) -> bool {
        self.left.load(Acquire) == 0
    }

    pub fn wait(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            self.waiter.register(cx.waker());
            if self.is_open() { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}
