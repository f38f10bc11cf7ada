//! What the workloads' tasks have in common.

use std::hint::black_box;
use std::time::Duration;

use crate::usage;

/// Spawns the tasks from a task, as a server does, and gives their outputs in order.
pub async fn run_all<F>(tasks: impl IntoIterator<Item = F>) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let tasks: Vec<_> = tasks.into_iter().collect();
    let parent = tokio::spawn(async {
        let mut outputs = Vec::with_capacity(tasks.len());
        for task in tasks.into_iter().map(tokio::spawn).collect::<Vec<_>>() {
            outputs.push(task.await.expect("nothing cancels it"));
        }
        outputs
    });
    parent.await.expect("nothing cancels it")
}

/// Uses `time` of CPU. By the wall clock, a thread that the OS had stopped would work for free.
pub fn compute(time: Duration) {
    let end = usage::thread_cpu() + time;
    while usage::thread_cpu() < end {
        // A few microseconds, so that most of the time is not spent in reading the clock.
        for step in 0..5_000 {
            black_box(step);
        }
    }
}
