//! Channels.

mod basics;
mod blocking;
mod cancel;
mod fairness;
mod memory;
mod reference;
mod rendezvous;
mod stress;
mod user_code;

use std::task::Poll;
use tokio_test::task::{Spawn, spawn};

/// Polls `future` once, with a waker of its own, and expects it to wait.
#[track_caller]
fn waiting<F: Future>(future: F) -> Spawn<F> {
    let mut task = spawn(future);
    assert!(task.poll().is_pending(), "it did not wait");
    task
}

/// The output of a future that has been woken.
#[track_caller]
fn finish<F: Future>(mut task: Spawn<F>) -> F::Output {
    assert!(task.is_woken(), "it was not woken");
    let Poll::Ready(output) = task.poll() else { panic!("it is still waiting") };
    output
}
