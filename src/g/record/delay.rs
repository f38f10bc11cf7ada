//! Scheduling delay: the time from a G's becoming runnable to its poll, for a sample of them.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::base::clock::{self, Nanos};
use crate::base::sync::per_thread;

/// One in this many is timed, which makes two clock reads cost under half a nanosecond each time.
/// It is prime, so that it does not fall into step with a program's own period.
const SAMPLING: i32 = 127;

/// Bucket `n` is for delays up to 2ⁿ µs, and the last for all the rest.
const BUCKETS: usize = 25;

per_thread! {
    static UNTIL_SAMPLE: Cell<i32> = Cell::new(0);
}

/// Whether to time the G that this thread is making runnable.
#[inline]
pub(in crate::g) fn is_sampled() -> bool {
    UNTIL_SAMPLE.with(|left| {
        left.set(left.get() - 1);
        left.get() < 0 && restart_count()
    })
}

#[cold]
fn restart_count() -> bool {
    UNTIL_SAMPLE.with(|left| left.set(SAMPLING - 1));
    true
}

#[derive(Default)]
pub(in crate::g) struct Delays {
    counts: [AtomicU64; BUCKETS],
    sum: AtomicU64,
}

impl Delays {
    #[cold]
    pub(in crate::g) fn record(&self, queued_at: Nanos) {
        let delay = clock::now().saturating_sub(queued_at);
        let bucket = delay.div_ceil(1000).next_power_of_two().ilog2() as usize;
        self.counts[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        self.sum.fetch_add(delay, Relaxed);
    }

    pub(in crate::g) fn read(&self) -> Histogram {
        let counts = self.counts.each_ref().map(|count| count.load(Relaxed));
        Histogram { counts, sum: Duration::from_nanos(self.sum.load(Relaxed)) }
    }
}

/// Counts of durations, in buckets that double from 1 µs to 8 s.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl Histogram {
    /// Each bucket's upper bound and its own count. The last bound is `Duration::MAX`.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = (0..BUCKETS - 1).map(|n| Duration::from_micros(1 << n));
        bounds.chain([Duration::MAX]).zip(self.counts)
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The total of the samples.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// A bound that the fraction `quantile` of the samples does not exceed; `None` with no samples.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let wanted = (quantile.clamp(0.0, 1.0) * self.count() as f64).max(1.0);
        let mut seen = 0;
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen as f64 >= wanted).then_some(bound)
        })
    }
}
