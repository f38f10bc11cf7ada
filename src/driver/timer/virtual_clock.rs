//! The clock of a one-thread runtime, which tests can stop and move.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::clock::{self, NEVER, Nanos};
use crate::base::sync::Mutex;

/// Until a clock is paused all of them show real time, and nobody need look for the right one.
static ANY_WAS_PAUSED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub(crate) struct VirtualClock(Mutex<State>);

#[derive(Clone, Copy)]
enum State {
    Running { ahead_by: i128 },
    Paused { at: Nanos, since: Nanos },
}

impl Default for State {
    fn default() -> Self {
        Self::Running { ahead_by: 0 }
    }
}

impl State {
    fn now(self) -> Nanos {
        match self {
            Self::Running { ahead_by } => shift(clock::now(), ahead_by),
            Self::Paused { at, .. } => at,
        }
    }
}

fn shift(time: Nanos, by: i128) -> Nanos {
    (i128::from(time) + by).clamp(0, (NEVER - 1).into()) as Nanos
}

impl VirtualClock {
    #[inline]
    pub(crate) fn any_was_paused() -> bool {
        ANY_WAS_PAUSED.load(Relaxed)
    }

    pub(crate) fn now(&self) -> Nanos {
        self.0.lock().now()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused_since().is_some()
    }

    /// The time that it showed when it was paused, if it is.
    pub(crate) fn paused_since(&self) -> Option<Nanos> {
        match *self.0.lock() {
            State::Paused { since, .. } => Some(since),
            State::Running { .. } => None,
        }
    }

    /// Stops or restarts the clock; `false` if it was so already.
    pub(crate) fn set_paused(&self, paused: bool) -> bool {
        ANY_WAS_PAUSED.store(true, Relaxed);
        let mut state = self.0.lock();
        *state = match (*state, paused) {
            (State::Running { .. }, true) => {
                let at = state.now();
                State::Paused { at, since: at }
            }
            (State::Paused { at, .. }, false) => {
                State::Running { ahead_by: i128::from(at) - i128::from(clock::now()) }
            }
            _ => return false,
        };
        true
    }

    /// Moves a paused clock on to `target(now)`; `false` if it is running.
    pub(crate) fn advance(&self, target: impl FnOnce(Nanos) -> Nanos) -> bool {
        let State::Paused { at, .. } = &mut *self.0.lock() else { return false };
        *at = target(*at).clamp(*at, NEVER - 1);
        true
    }

    /// The real time at which `deadline` comes, if nobody moves the clock.
    pub(crate) fn to_real(&self, deadline: Nanos) -> Nanos {
        match *self.0.lock() {
            State::Running { ahead_by } if deadline != NEVER => shift(deadline, -ahead_by),
            State::Paused { at, .. } if deadline <= at => 0,
            _ => NEVER,
        }
    }
}
