//! Ticks at a fixed period.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::{Instant, Sleep, sleep_until};
use crate::g::wait::located;

/// A tick later than this, or than a whole period if that is shorter, is missed. Anything less is
/// the scheduler's jitter, which must not shift the schedule.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Ticks now, and then every `period`.
///
/// # Panics
///
/// If `period` is zero.
///
/// ```
/// use gpm::time::{Duration, interval};
///
/// # gpm::block_on(async {
/// let mut ticks = interval(Duration::from_millis(2));
/// let first = ticks.tick().await;
/// assert_eq!(ticks.tick().await - first, Duration::from_millis(2));
/// # });
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`.
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(!period.is_zero(), "`period` must be non-zero");
    Interval { next: sleep_until(start), period, missed: MissedTickBehavior::default() }
}

/// What an [`Interval`] does after a tick that was taken late: by more than 5 ms, or by more than
/// its period if that is shorter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// Ticks at once for each one missed, until it has caught up.
    #[default]
    Burst,
    /// Starts the schedule afresh, one period from now.
    Delay,
    /// Drops the missed ticks, and keeps to the schedule.
    Skip,
}

/// The tick after one that was `due` and is taken now. It is missed if later than `tolerance`.
pub fn tick_after(
    due: Instant,
    period: Duration,
    missed: MissedTickBehavior,
    tolerance: Duration,
) -> Instant {
    let now = Instant::now();
    let late = now - due;
    match missed {
        MissedTickBehavior::Delay if late > tolerance => now.saturating_add(period),
        MissedTickBehavior::Skip if late > tolerance => {
            let into_period = late.as_nanos() % period.as_nanos();
            now.saturating_add(period - Duration::from_nanos_u128(into_period))
        }
        _ => due.saturating_add(period),
    }
}

/// The ticks of [`interval`] and [`interval_at`].
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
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
        ready!(Pin::new(&mut self.next).poll(cx));
        let due = self.next.deadline();
        self.reset_at(tick_after(due, self.period, self.missed, TOLERANCE.min(self.period)));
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
        self.reset_at(Instant::now().saturating_add(delay));
    }

    /// Makes the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        Pin::new(&mut self.next).reset(deadline);
    }

    /// The moment of the next tick.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// What it does after a missed tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed
    }

    /// Sets what it does after a missed tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed = behavior;
    }
}
