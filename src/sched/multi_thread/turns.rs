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

use super::runq::HALF;
use super::sysmon::SLICE;
use crate::base::clock::Nanos;

/// How much credit can be saved up.
const MOST_CREDIT: i64 = 1_000_000;

/// A turn counts for no more than this, or Gs that came after a stall would go on paying for it.
const LONGEST_TURN: i64 = SLICE as i64;

/// Late Gs are taken in batches that last about so long, which spreads the cost of the lock.
const BATCH_TIME: Nanos = 4_000;

/// A turn is one G from outside, a batch of late Gs or a run of successors. A checkup also ends it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Late,
    Injected,
    Successors,
}

pub(super) struct Turns {
    pub(super) current: Turn,
    since: Nanos,
    credit: i64,
    pub(super) batch_size: usize,
}

impl Turns {
    pub(super) fn new(now: Nanos, has_credit: bool) -> Self {
        let credit = if has_credit { MOST_CREDIT } else { 0 };
        Self { current: Turn::Injected, since: now, credit, batch_size: 1 }
    }

    /// Ends the current turn. Tells whether the next may go to a G that is not late.
    pub(super) fn end_turn(&mut self, now: Nanos) -> bool {
        let lasted = now - std::mem::replace(&mut self.since, now);
        if self.current == Turn::Late {
            self.credit = self.credit.min(MOST_CREDIT) + lasted as i64;
            let fits = self.batch_size as Nanos * BATCH_TIME / lasted.max(1);
            self.batch_size = (fits as usize).clamp(1, HALF.min(2 * self.batch_size));
        } else {
            self.credit -= lasted as i64;
        }
        self.credit = self.credit.clamp(-LONGEST_TURN, LONGEST_TURN);
        self.credit > 0
    }
}
