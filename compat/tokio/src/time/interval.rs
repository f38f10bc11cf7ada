//! Ticks at a fixed period.

use std::future::poll_fn;
use std::task::{Context, Poll};

use gpm::__private::located;

use super::{Duration, Instant, MissedTickBehavior};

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
    Interval { inner: gpm::time::interval_at(start, period), missed: MissedTickBehavior::default() }
}

/// The ticks of [`interval`] and [`interval_at`].
#[derive(Debug)]
pub struct Interval {
    inner: gpm::time::Interval,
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
        let on_schedule = MissedTickBehavior::Burst;
        let applies = self.missed != on_schedule && self.deadline().elapsed() > TOLERANCE;
        self.inner.set_missed_tick_behavior(if applies { self.missed } else { on_schedule });
        self.inner.poll_tick(cx)
    }

    /// Makes the next tick one period from now.
    pub fn reset(&mut self) {
        self.inner.reset();
    }

    /// Makes the next tick now.
    pub fn reset_immediately(&mut self) {
        self.inner.reset_immediately();
    }

    /// Makes the next tick `delay` from now.
    pub fn reset_after(&mut self, delay: Duration) {
        self.inner.reset_after(delay);
    }

    /// Makes the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.inner.reset_at(deadline);
    }

    /// The moment of the next tick.
    pub fn deadline(&self) -> Instant {
        self.inner.deadline()
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.inner.period()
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
