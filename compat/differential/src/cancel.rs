//! Dropping a future part of the way through. Any step can have these settings:
//!
//! | Setting | Meaning |
//! |---|---|
//! | `before` | How to pause before the step |
//! | `drops` | How many of its futures are dropped, if they are not ready in time |
//! | `polls` | How many polls each of those gets |
//! | `wait` | How to pause after each such poll; `wake` waits for the future's own wake-up |
//! | `probe` | The other futures are first polled with a waker that does nothing |
//!
//! Whether a future is ready in time differs from run to run. So a step goes on from where its
//! finished futures say it got to, and notes only the total. A step named `abandon_*` is not tried
//! again, and has the same effect whether or not it finishes.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;
use std::{mem, thread};

use futures::{FutureExt, poll};

use crate::program::Line;

pub async fn pause(how: &str) {
    match how {
        "" => {}
        "yield" => tokio::task::yield_now().await,
        "sleep" => tokio::time::sleep(Duration::from_millis(1)).await,
        "block" => thread::sleep(Duration::from_micros(300)),
        "wake" => {
            let mut waited = false;
            poll_fn(
                |_| if mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending },
            )
            .await;
        }
        _ => panic!("no such pause: {how}"),
    }
}

/// Gives `None` if the future is not ready within the step's polls.
pub async fn poll_then_drop<F: Future>(step: Line, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    for _ in 0..step.count("polls") {
        if let Poll::Ready(output) = poll!(&mut future) {
            return Some(output);
        }
        pause(step.word("wait")).await;
    }
    None
}

/// Runs the futures of one step.
pub struct Attempts {
    step: Line,
    drops_left: usize,
}

impl Attempts {
    pub async fn begin(step: Line) -> Self {
        pause(step.word("before")).await;
        Self { step, drops_left: step.count("drops") }
    }

    /// Gives `None` if the future was dropped.
    pub async fn run<F: Future>(&mut self, future: F) -> Option<F::Output> {
        if self.drops_left > 0 {
            let output = poll_then_drop(self.step, future).await;
            self.drops_left -= usize::from(output.is_none());
            return output;
        }
        let mut future = pin!(future);
        if self.step.flag("probe")
            && let Some(output) = future.as_mut().now_or_never()
        {
            return Some(output);
        }
        Some(future.await)
    }
}

/// Makes the future anew until one finishes.
macro_rules! retry {
    ($step:expr, $future:expr) => {{
        let mut attempts = $crate::cancel::Attempts::begin($step).await;
        loop {
            if let Some(output) = attempts.run($future).await {
                break output;
            }
        }
    }};
}
pub(crate) use retry;
