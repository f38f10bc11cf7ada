//! Sleeps, timeouts and intervals, on gpm's timers. Only a paused clock rounds to milliseconds.

pub mod error;
mod interval;

use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};

use gpm::__private::FacadeSleep;
pub use gpm::time::{Duration, Instant, MissedTickBehavior, advance, pause, resume};
pub use interval::{Interval, interval, interval_at};
use pin_project_lite::pin_project;

/// Tokio cuts a sleep to 30 years, which a paused clock can reach. gpm takes a huge one for never.
const LONGEST: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// Waits until `duration` has passed, counted from this call.
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep { inner: FacadeSleep::after(duration.min(LONGEST)), pinned: PhantomPinned }
}

/// Waits until `deadline`.
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { inner: FacadeSleep::until(deadline), pinned: PhantomPinned }
}

/// Gives `future`'s output, or an error once `duration` has passed, counted from this call.
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        future: future.into_future(),
        deadline: FacadeSleep::after(duration),
        pinned: PhantomPinned,
    }
}

/// As [`timeout`], with a deadline.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        future: future.into_future(),
        deadline: FacadeSleep::until(deadline),
        pinned: PhantomPinned,
    }
}

// gpm's timer is `Unpin`. Code that relied on that would not build on Tokio.
pin_project! {
    /// The future of [`sleep`] and [`sleep_until`]. It is cancel-safe.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Sleep {
        inner: FacadeSleep,
        #[pin]
        pinned: PhantomPinned,
    }
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`]. It is as cancel-safe as the one inside.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        deadline: FacadeSleep,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl Sleep {
    /// The moment at which it is ready.
    pub fn deadline(&self) -> Instant {
        self.inner.deadline()
    }

    /// Whether its timer has fired. One that was never polled or reset has not.
    pub fn is_elapsed(&self) -> bool {
        self.inner.is_elapsed()
    }

    /// Sets a new deadline, even after the old one has passed.
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        self.project().inner.reset(deadline);
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_sleep(self.project().inner, cx)
    }
}

#[inline]
fn poll_sleep(sleep: &mut FacadeSleep, cx: &mut Context<'_>) -> Poll<()> {
    // Programs recognise this panic by Tokio's words.
    sleep.try_poll(cx).map(|result| {
        assert!(result.is_ok(), "A Tokio 1.x context was found, but it is being shutdown.");
    })
}

impl<F> Timeout<F> {
    /// The future inside.
    pub fn get_ref(&self) -> &F {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut F {
        &mut self.future
    }

    /// The future inside, without its deadline.
    pub fn into_inner(self) -> F {
        self.future
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, error::Elapsed>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        this.deadline.poll_timeout(this.future, cx)
    }
}
