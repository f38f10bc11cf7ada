//! The pool's queue of jobs, which takes no lock until it is closed.
//!
//! The close has to sort the jobs with nobody else at the queue. A push during it could be missed,
//! and a pop could start a job ahead of one that the close holds, or has cancelled. So whoever comes
//! without the pool's lock passes a [`Gate`], which the close shuts.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(all(test, gpm_loom)))]
use std::thread::yield_now;

use crossbeam_utils::CachePadded;
#[cfg(all(test, gpm_loom))]
use loom::thread::yield_now;

use crate::base::sync::{AtomicUsize, Injector};

pub(super) struct Queue<T> {
    /// Lazy, since a new one allocates a block and many runtimes never have a job.
    items: LazyLock<Injector<T>>,
    /// There is one for each end, so that submitters and takers do not write to one cache line.
    back: CachePadded<Gate>,
    front: CachePadded<Gate>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: LazyLock::default(), back: Default::default(), front: Default::default() }
    }
}

impl<T> Queue<T> {
    /// The right to push without the pool's lock; `None` once the queue is closed.
    pub(super) fn entrance(&self) -> Option<Entrance<'_, T>> {
        Some(Entrance { queue: self, _inside: self.back.enter()? })
    }

    /// For a caller without the pool's lock.
    pub(super) fn pop_if_open(&self) -> Option<T> {
        let _inside = self.front.enter()?;
        self.pop()
    }

    /// The caller holds the pool's lock.
    pub(super) fn push(&self, item: T) {
        self.items.push(item);
    }

    /// The caller holds the pool's lock, or is inside the gate.
    pub(super) fn pop(&self) -> Option<T> {
        std::iter::repeat_with(|| self.items.steal()).find(|stolen| !stolen.is_retry())?.success()
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Once this returns, only the holder of the pool's lock can change the queue.
    pub(super) fn close(&self) {
        self.back.shut();
        self.front.shut();
    }
}

/// The close waits for this with the pool's lock held, so its holder must not take that lock.
pub(super) struct Entrance<'q, T> {
    queue: &'q Queue<T>,
    _inside: Inside<'q>,
}

impl<T> Entrance<'_, T> {
    pub(super) fn push(self, item: T) {
        self.queue.items.push(item);
    }
}

const IS_SHUT: usize = 1;
const ONE_INSIDE: usize = 2;

/// Counts the threads that are inside. Entering and leaving never wait.
#[derive(Default)]
struct Gate(AtomicUsize);

struct Inside<'g>(&'g Gate);

impl Gate {
    fn enter(&self) -> Option<Inside<'_>> {
        let before = self.0.fetch_add(ONE_INSIDE, Relaxed);
        let inside = Inside(self);
        (before & IS_SHUT == 0).then_some(inside)
    }

    /// Waits for those inside, who are a few instructions from leaving.
    fn shut(&self) {
        self.0.fetch_or(IS_SHUT, Relaxed);
        // Acquire: pairs with the Release in leaving, so the caller sees each push and pop.
        while self.0.load(Acquire) != IS_SHUT {
            yield_now();
        }
    }
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(ONE_INSIDE, Release);
    }
}
