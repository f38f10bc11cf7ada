//! When sysmon looks next. Each look costs a thread's wake-up, which under light load would be
//! most of what the runtime spends.

use std::time::Duration;

/// The tick after a retake, since Gs that block tend to come together.
const SHORTEST_TICK: Duration = Duration::from_micros(20);

/// Ticks that stay so short: time for the new M to start, and to get stuck in turn.
const EAGER_TICKS: u32 = 10;

/// The tick on finding a P busy after a long sleep. An ordinary poll is over by then.
const SECOND_LOOK: Duration = Duration::from_micros(100);

/// While a P is busy the tick doubles up to this.
const LONGEST_TICK: Duration = Duration::from_millis(1);

/// The tick while Ps are found idle. Taking the last idle P cuts it short.
const DOZE: Duration = Duration::from_millis(3);

/// Ticks without dozing after that has happened, or on one P each request would cut a doze short.
const ALERT_TICKS: u32 = 64;

/// Time with no poll at all before sysmon sleeps for good.
const QUIET: Duration = DOZE;

/// What a look found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    /// No poll since the last look.
    Quiet,
    /// There were polls, but every P is idle now.
    WasBusy,
    Busy,
    Retook,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Rest {
    Tick(Duration),
    Doze,
    UntilBusy,
}

pub(super) struct Rhythm {
    rest: Rest,
    eager_ticks: u32,
    alert_ticks: u32,
    quiet_for: Duration,
}

impl Rhythm {
    pub(super) fn new() -> Self {
        Self { rest: Rest::Doze, eager_ticks: 0, alert_ticks: 0, quiet_for: Duration::ZERO }
    }

    /// How long to sleep, and below how many idle Ps to wake sooner.
    pub(super) fn sleep(&self) -> (Option<Duration>, usize) {
        match self.rest {
            Rest::Tick(tick) => (Some(tick), 0),
            Rest::Doze => (Some(DOZE), 1),
            Rest::UntilBusy => (None, usize::MAX),
        }
    }

    pub(super) fn advance(&mut self, finding: Finding, was_roused: bool) {
        self.alert_ticks = match self.rest {
            Rest::Doze if was_roused => ALERT_TICKS,
            _ => self.alert_ticks.saturating_sub(1),
        };
        self.eager_ticks = match finding {
            Finding::Retook => EAGER_TICKS,
            Finding::Busy => self.eager_ticks.saturating_sub(1),
            Finding::WasBusy | Finding::Quiet => 0,
        };
        self.quiet_for = match (finding, self.rest) {
            (Finding::Quiet, Rest::Tick(tick)) => self.quiet_for + tick,
            (Finding::Quiet, Rest::Doze) => self.quiet_for + DOZE,
            _ => Duration::ZERO,
        };
        self.rest = match self.rest {
            _ if self.eager_ticks > 0 => Rest::Tick(SHORTEST_TICK),
            Rest::Tick(tick) if finding >= Finding::Busy => Rest::Tick(LONGEST_TICK.min(2 * tick)),
            _ if finding >= Finding::Busy => Rest::Tick(SECOND_LOOK),
            _ if self.quiet_for >= QUIET => Rest::UntilBusy,
            _ if self.alert_ticks > 0 => Rest::Tick(LONGEST_TICK),
            _ => Rest::Doze,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_periodic_timer_costs_two_looks_a_period() {
        let mut rhythm = Rhythm::new();
        for _ in 0..3 {
            rhythm.advance(Finding::Quiet, false);
            assert_eq!(rhythm.rest, Rest::UntilBusy);
            rhythm.advance(Finding::WasBusy, true);
            assert_eq!(rhythm.rest, Rest::Doze);
        }
    }

    #[test]
    fn a_retake_quickens_the_tick_and_it_backs_off_again() {
        let mut rhythm = Rhythm::new();
        rhythm.advance(Finding::Retook, false);
        assert_eq!(rhythm.rest, Rest::Tick(SHORTEST_TICK));
        (0..20).for_each(|_| rhythm.advance(Finding::Busy, false));
        assert_eq!(rhythm.rest, Rest::Tick(LONGEST_TICK));
    }
}
