//! How late a timer may fire, so that scattered deadlines share their wake-ups.

use std::time::Duration;

use crate::base::clock::{self, Nanos};

/// A timer may be late by its length divided by this.
const LENGTH_PER_SLACK: Nanos = 16;

/// A wake-up is put off to a multiple of this, or of one of its halvings. So all Ps agree on it.
const MOST_SLACK: Nanos = 1_000_000;

/// A timer fires at `deadline` if a thread is awake then, and wakes one `slack` later.
#[derive(Clone, Copy)]
pub(crate) struct Due {
    pub(super) deadline: Nanos,
    pub(super) slack: u32,
}

impl Due {
    /// For a timer that has `length` left to run.
    #[inline]
    pub(crate) fn with_slack(deadline: Nanos, length: Duration) -> Self {
        let allowed = clock::span(length) / LENGTH_PER_SLACK;
        let mut steps = (0..=MOST_SLACK.trailing_zeros()).map(|halvings| MOST_SLACK >> halvings);
        let step = steps.find(|&step| step <= allowed);
        let latest = step.and_then(|step| deadline.checked_next_multiple_of(step));
        Self { deadline, slack: latest.map_or(0, |latest| (latest - deadline) as u32) }
    }

    #[inline]
    pub(super) fn latest(self) -> Nanos {
        self.deadline + Nanos::from(self.slack)
    }
}

impl From<Nanos> for Due {
    fn from(deadline: Nanos) -> Self {
        Self { deadline, slack: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slack_is_a_small_share_of_the_length_and_under_a_millisecond() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let length = random.u64(..) >> random.u32(20..64);
            let due = Due::with_slack(random.u64(..), Duration::from_nanos(length));
            assert!(Nanos::from(due.slack) <= (length / 16).min(999_999));
            assert!(due.slack == 0 || length >= 250_000);
        }
        assert_eq!(Due::with_slack(clock::NEVER, Duration::MAX).latest(), clock::NEVER);
    }
}
