//! A fixed amount of computation.
//!
//! Spinning until a deadline would reward a runtime for starting more threads than there are
//! cores, since a descheduled task would get through its "work" for free.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Steps a microsecond. Measured once and handed to every child, so that all do the same work.
#[derive(Clone, Copy)]
pub struct SpinRate(pub f64);

impl SpinRate {
    pub fn measure() -> Self {
        const STEPS: u64 = 200_000;
        let time_one = |_| {
            let start = Instant::now();
            black_box(xorshift(STEPS));
            start.elapsed()
        };
        // The fastest try is the one that was not interrupted.
        let fastest = (0..20).map(time_one).min().expect("there are tries");
        Self(STEPS as f64 / (fastest.as_secs_f64() * 1e6))
    }

    /// Computes for `duration` of CPU time. Equal durations give equal results.
    pub fn compute(self, duration: Duration) -> u64 {
        xorshift((self.0 * duration.as_secs_f64() * 1e6) as u64)
    }
}

/// Each step needs the last, so neither Rust's compiler nor Go's can shorten the chain.
#[inline(never)]
fn xorshift(steps: u64) -> u64 {
    let mut x = black_box(1_u64);
    for _ in 0..steps {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    x
}
