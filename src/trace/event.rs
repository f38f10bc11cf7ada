//! What a timeline is made of.

use std::panic::Location;
use std::sync::Arc;

use crate::base::clock::{self, Nanos};

/// A row of the timeline: a P, or a thread for what it does without one.
pub(super) type Track = u32;

/// One P of one runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Proc {
    pub(crate) runtime: usize,
    pub(crate) index: usize,
}

#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) id: u64,
    pub(crate) site: &'static Location<'static>,
    pub(crate) name: Option<Arc<str>>,
}

#[derive(Clone)]
pub(crate) enum What {
    /// A poll, and the wake that led to it.
    Poll(Task, Option<Origin>),
    /// The start of a poll that lost its P. The whole of it is on its thread's track.
    Held(Task),
    /// A poll of the future given to `block_on`.
    BlockOn,
    /// Wakes that no task made: by timers, sockets or an outside thread.
    Wake,
    Steal {
        victim: usize,
        tasks: usize,
    },
    /// `None` stands for a waker that blocked.
    Retake {
        task: Option<Task>,
        slept: bool,
    },
}

#[derive(Clone)]
pub(super) struct Event {
    pub(super) what: What,
    pub(super) track: Track,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
}

/// Where and when a G was made runnable: the tail of an arrow.
///
/// It travels in the G's header to the poll, which records both ends. So a wake is no event of its
/// own, and no arrow is left with one end.
#[derive(Clone, Copy)]
pub(crate) struct Origin(pub(crate) u64);

impl Origin {
    /// What the header has room for.
    pub(crate) const BITS: u32 = 61;

    /// The time wraps after nine hours, which is longer than a G stays queued.
    const TIME_BITS: u32 = 45;
    const TIME: u64 = (1 << Self::TIME_BITS) - 1;

    pub(super) fn new(track: Track, time: Nanos) -> Option<Self> {
        let track = u64::from(track);
        (track >> (Self::BITS - Self::TIME_BITS) == 0)
            .then_some(Self(track << Self::TIME_BITS | time & Self::TIME))
    }

    pub(super) fn track(self) -> Track {
        (self.0 >> Self::TIME_BITS) as Track
    }

    pub(super) fn time_before(self, later: Nanos) -> Nanos {
        later.saturating_sub(later.wrapping_sub(self.0) & Self::TIME)
    }

    pub(crate) fn time(self) -> Nanos {
        self.time_before(clock::now())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_keeps_its_time_across_the_wrap() {
        let time = 3 * (Origin::TIME + 1) - 5;
        let origin = Origin::new(65_535, time).unwrap();
        assert_eq!((origin.track(), origin.time_before(time + 10)), (65_535, time));
        assert_eq!(origin.0 >> Origin::BITS, 0);
        assert!(Origin::new(65_536, time).is_none());
    }
}
