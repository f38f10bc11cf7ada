//! The turns that an M owes to its queues, ahead of the LIFO slot.
//!
//! The queues are served in rotation, each until its turns are used up or it has had a slice of time.
//! So many quick Gs get through between two that block, and slow ones cannot hold up another queue.

use crate::base::clock::Nanos;

/// How long one queue is served while others are owed turns.
pub(super) const SLICE: Nanos = 1_000_000;

/// Each is first in, first out.
#[derive(Clone, Copy)]
pub(super) enum Queue {
    Injected,
    Spilled,
    Ring,
}

const QUEUES: [Queue; 3] = [Queue::Injected, Queue::Spilled, Queue::Ring];

#[derive(Default)]
pub(super) struct Turns {
    left: [usize; QUEUES.len()],
    serving: usize,
    slice_end: Nanos,
    is_slice_over: bool,
}

impl Turns {
    /// With none owed, and a whole slice for the injected Gs.
    pub(super) fn starting_at(now: Nanos) -> Self {
        Self { slice_end: now + SLICE, ..Self::default() }
    }

    pub(super) fn grant(&mut self, queue: Queue, turns: usize) {
        self.left[queue as usize] = self.left[queue as usize].max(turns);
    }

    pub(super) fn note_time(&mut self, now: Nanos) {
        if now >= self.slice_end {
            (self.slice_end, self.is_slice_over) = (now + SLICE, true);
        }
    }

    #[inline]
    pub(super) fn are_none(&self) -> bool {
        self.left == [0; QUEUES.len()]
    }

    pub(super) fn take(&mut self) -> Option<Queue> {
        let first = self.serving + usize::from(std::mem::take(&mut self.is_slice_over));
        let mut rotation = (first..first + QUEUES.len()).map(|next| next % QUEUES.len());
        self.serving = rotation.find(|&next| self.left[next] > 0)?;
        self.left[self.serving] -= 1;
        Some(QUEUES[self.serving])
    }

    /// For a queue that was found empty.
    pub(super) fn forfeit(&mut self, queue: Queue) {
        self.left[queue as usize] = 0;
    }
}
