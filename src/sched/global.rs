//! The global run queue, in two parts.
//!
//! Threads without a P push Gs one at a time, and must never wait for a lock: those go to an
//! `Injector`. A full ring spills 128 at once: those go to a locked deque, where a batch costs one
//! lock, allocates nothing, and can still be taken apart one G at a time. Kept apart, a wake from
//! outside never queues behind a million spilled Gs.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_deque::{Injector, Steal};
use crossbeam_utils::CachePadded;

use crate::base::sync::{AtomicUsize, Mutex};
use crate::g::Runnable;

/// The deque keeps this many places however few are used.
const KEPT_CAPACITY: usize = 16 * 1024;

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

    pub(super) fn injected_len(&self) -> usize {
        self.injected.len()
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

    pub(super) fn spill(&self, gs: impl Iterator<Item = Runnable>) {
        let mut queue = self.spilled.queue.lock();
        queue.extend(gs);
        self.spilled.len.store(queue.len(), Relaxed);
    }

    /// Gives up to `limit` spilled Gs to `take`, oldest first, under the lock.
    pub(super) fn take_spilled(&self, limit: usize, take: impl FnMut(Runnable)) {
        if self.spilled_len() == 0 {
            return;
        }
        let mut queue = self.spilled.queue.lock();
        let count = limit.min(queue.len());
        queue.drain(..count).for_each(take);
        self.spilled.len.store(queue.len(), Relaxed);
        if queue.capacity() > KEPT_CAPACITY.max(8 * queue.len()) {
            let smaller = queue.capacity() / 4;
            queue.shrink_to(smaller);
        }
    }

    pub(super) fn clear(&self) {
        while self.pop_injected().is_some() {}
        self.take_spilled(usize::MAX, drop);
    }
}
