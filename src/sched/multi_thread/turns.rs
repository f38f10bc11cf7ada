//! How an M shares its time while Gs are late.
//!
//! Serving the late ones first and no others would be fair. But a wake from outside would wait for
//! all of them, so would each step of a request, and a tree of tiny Gs would be walked breadth first,
//! in four times the memory. So late Gs get at least half of the time, and earn the other half as
//! *credit*. That is spent on Gs from outside, and on *successors*: those that the G before has
//! spawned or woken. A G that yields, or that a timer or a socket wakes, is no successor, or the
//! same few would run again and again.
//!
//! The halves are of time, not of polls, since a poll may take any time.

use crate::base::clock::Nanos;

/// How much credit can be saved up.
const MOST_CREDIT: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Late,
    Injected,
    /// This one lasts until they run out, or the next checkup. Timing each would cost more than
    /// many of them do.
    Successors,
}

pub(super) struct Turns {
    pub(super) current: Turn,
    since: Nanos,
    credit: i64,
}

impl Turns {
    pub(super) fn new(now: Nanos, has_credit: bool) -> Self {
        Self { current: Turn::Late, since: now, credit: if has_credit { MOST_CREDIT } else { 0 } }
    }

    /// Ends the current turn. Tells whether the next may go to a G that is not late.
    pub(super) fn end_turn(&mut self, now: Nanos) -> bool {
        let lasted = (now - std::mem::replace(&mut self.since, now)) as i64;
        self.credit = match self.current {
            Turn::Late => self.credit.min(MOST_CREDIT) + lasted,
            Turn::Injected | Turn::Successors => self.credit - lasted,
        };
        self.credit > 0
    }
}
