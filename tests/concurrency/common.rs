//! Helpers for this binary alone.

use crate::support::*;
use futures::FutureExt;
use gpm::task::coop::consume_budget;
use std::panic::{self, AssertUnwindSafe};

/// Runs `test` as a task on a lone P that is never retaken, so others run only when it yields.
pub fn in_a_lone_task(test: impl Future<Output = ()> + Send + 'static) {
    run_on(runtime_without_retaking(1), async || gpm::spawn(test).await.unwrap());
}

/// Repeats `operation`, which is always ready, until another task on the lone P has had a turn.
pub async fn assert_yields<F: Future>(mut operation: impl FnMut() -> F) {
    let other = gpm::spawn(async {});
    for _ in 0..100_000 {
        if other.is_finished() {
            return;
        }
        operation().await;
    }
    panic!("the loop never yielded");
}

/// Spends units of the budget without yielding, at most `limit`, and says how many there were.
pub fn spend_budget(limit: usize) -> usize {
    (0..limit).take_while(|_| consume_budget().now_or_never().is_some()).count()
}

/// The message with which `code` panics.
#[track_caller]
pub fn panic_of<T>(code: impl FnOnce() -> T) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(code)).err().expect("it did not panic");
    panic_message(&*payload).to_owned()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
