//! The global run queue, in two parts.
//!
//! Threads without a P push Gs one at a time, and must never wait for a lock: those go to an
//! `Injector`. A full ring spills 128 at once: those go to a locked deque, where a batch costs one
//! lock, allocates nothing, and can still be taken apart one G at a time. Kept apart, a wake from
//! outside never queues behind a million spilled Gs.

use std::collections::vec_deque::{Drain, VecDeque};
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_deque::{Steal, Worker};
use crossbeam_utils::CachePadded;

use crate::base::sync::{AtomicUsize, Injector, Mutex};
use crate::g::Runnable;

/// The deque keeps this many places however few are used.
const KEPT_CAPACITY: usize = 16 * 1024;

/// Half of one of the `Injector`'s blocks.
const SHALLOW: usize = 32;

#[derive(Default)]
pub(super) struct GlobalQueue {
    injected: Injector<Runnable>,
    spilled: CachePadded<Spilled>,
}

#[derive(Default)]
struct Spilled {
    /// The queue's length, readable without the lock.
    len: AtomicUsize,
    queue: Mutex<VecDeque<Runnable>>,
}

impl GlobalQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.spilled_len() == 0 && self.injected.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.spilled_len() + self.injected_len()
    }

    pub(super) fn injected_len(&self) -> usize {
        self.injected.len()
    }

    /// Whether a taker would be at the heels of whoever fills the queue.
    pub(super) fn is_shallow(&self) -> bool {
        self.spilled_len() == 0 && self.injected.len() < SHALLOW
    }

    #[inline]
    pub(super) fn spilled_len(&self) -> usize {
        self.spilled.len.load(Relaxed)
    }

    #[inline]
    pub(super) fn inject(&self, g: Runnable) {
        self.injected.push(g);
    }

    pub(super) fn pop_injected(&self) -> Option<Runnable> {
        // The check spares the fence that a failed steal makes.
        while !self.injected.is_empty() {
            if let Steal::Success(g) = self.injected.steal() {
                return Some(g);
            }
        }
        None
    }

    /// Gives up to `limit` injected Gs to `take`, oldest first. A batch can only be moved to one of
    /// crossbeam's own deques, so it passes through `staging`.
    pub(super) fn take_injected(
        &self,
        limit: usize,
        staging: &Worker<Runnable>,
        take: impl FnMut(Runnable),
    ) {
        if !self.injected.is_empty() {
            while self.injected.steal_batch_with_limit(staging, limit).is_retry() {}
            std::iter::from_fn(|| staging.pop()).for_each(take);
        }
    }

    pub(super) fn spill(&self, gs: impl Iterator<Item = Runnable>) {
        let mut queue = self.spilled.queue.lock();
        queue.extend(gs);
        self.spilled.len.store(queue.len(), Relaxed);
    }

    pub(super) fn pop_spilled(&self) -> Option<Runnable> {
        let mut g = None;
        self.take_spilled(1, |mut spilled| g = spilled.next());
        g
    }

    /// Gives up to `limit` spilled Gs to `take`, oldest first, under the lock. Tells whether there
    /// were any.
    pub(super) fn take_spilled(&self, limit: usize, take: impl FnOnce(Drain<Runnable>)) -> bool {
        if self.spilled_len() == 0 {
            return false;
        }
        let mut queue = self.spilled.queue.lock();
        let count = limit.min(queue.len());
        take(queue.drain(..count));
        self.spilled.len.store(queue.len(), Relaxed);
        if queue.capacity() > KEPT_CAPACITY.max(8 * queue.len()) {
            let smaller = queue.capacity() / 4;
            queue.shrink_to(smaller);
        }
        count > 0
    }

    #[cold]
    pub(super) fn clear(&self) {
        while self.pop_injected().is_some() {}
        self.take_spilled(usize::MAX, |gs| drop(gs));
    }
}
