//! Ticks at a fixed period.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use gpm::__private::{FacadeSleep, located, tick_after};

use super::{Duration, Instant, LONGEST, MissedTickBehavior, poll_sleep};

/// Tokio promises that a tick is missed only if it is later than this. gpm's own interval is
/// stricter when the period is shorter.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Ticks now, and then every `period`. Panics if that is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`. Panics if that is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(!period.is_zero(), "`period` must be non-zero");
    Interval { next: FacadeSleep::until(start), period, missed: MissedTickBehavior::default() }
}

/// The ticks of [`interval`] and [`interval_at`].
#[derive(Debug)]
pub struct Interval {
    next: FacadeSleep,
    period: Duration,
    missed: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and gives the moment at which it was due. It is cancel-safe.
    #[track_caller]
    pub fn tick(&mut self) -> impl Future<Output = Instant> {
        located(async move { poll_fn(|cx| self.poll_tick(cx)).await })
    }

    /// The poll form of [`tick`](Self::tick). Only the latest caller is woken.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(poll_sleep(&mut self.next, cx));
        let due = self.next.deadline();
        self.next.restart(tick_after(due, self.period, self.missed, TOLERANCE));
        Poll::Ready(due)
    }

    /// Makes the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick now.
    pub fn reset_immediately(&mut self) {
        self.reset_at(Instant::now());
    }

    /// Makes the next tick `delay` from now.
    pub fn reset_after(&mut self, delay: Duration) {
        self.reset_at(Instant::now() + delay.min(LONGEST));
    }

    /// Makes the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.reset(deadline);
    }

    /// The moment of the next tick.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// What it does after a tick that was more than 5 ms late.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed
    }

    /// Sets what it does after a tick that was more than 5 ms late.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed = behavior;
    }
}
