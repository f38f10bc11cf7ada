//! A P's run queue: a fixed ring that one thread fills and any thread empties.
//!
//! A taker copies slots first and then claims them by moving `head`. If that fails, the owner may
//! have been overwriting those slots, which is why they are atomic and the copies are not yet
//! `Runnable`s. The indices have 64 bits and never wrap, so a stale claim cannot succeed.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::base::sync::{AtomicU64, MODEL};
use crate::g::{Runnable, RunnableSlot};

pub(super) const CAPACITY: usize = if MODEL { 4 } else { 256 };
pub(super) const HALF: usize = CAPACITY / 2;

#[repr(C, align(128))]
pub(super) struct Ring {
    /// AcqRel when moved: the owner reuses a slot only after its taker has read it.
    head: AtomicU64,
    /// Release when moved: a taker that sees the tail sees the slots, and the Gs in them.
    tail: AtomicU64,
    slots: [RunnableSlot; CAPACITY],
}

impl Ring {
    pub(super) fn new() -> Self {
        let slots = std::array::from_fn(|_| RunnableSlot::new());
        Self { head: AtomicU64::new(0), tail: AtomicU64::new(0), slots }
    }

    #[inline]
    fn slot(&self, index: u64) -> &RunnableSlot {
        &self.slots[index as usize % CAPACITY]
    }

    /// The head, and how many follow it. A stale head can make that more than the capacity.
    #[inline]
    fn span(&self) -> (u64, usize) {
        let head = self.head.load(Acquire);
        (head, self.tail.load(Acquire).saturating_sub(head) as usize)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.span().1
    }

    /// How many Gs have ever left.
    #[inline]
    pub(super) fn start(&self) -> u64 {
        self.head.load(Relaxed)
    }

    /// How many have ever come.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.tail.load(Relaxed)
    }

    #[inline]
    fn claim(&self, head: u64, count: usize) -> bool {
        self.head.compare_exchange(head, head + count as u64, AcqRel, Relaxed).is_ok()
    }

    /// Gives `g` back if the ring is full.
    ///
    /// # Safety
    ///
    /// The caller owns the ring.
    #[inline]
    pub(super) unsafe fn push(&self, g: Runnable) -> Result<(), Runnable> {
        let tail = self.tail.load(Relaxed);
        if tail - self.head.load(Acquire) == CAPACITY as u64 {
            return Err(g);
        }
        self.slot(tail).write(g.into());
        self.tail.store(tail + 1, Release);
        Ok(())
    }

    /// Pushes a batch with one move of the tail.
    ///
    /// # Safety
    ///
    /// The caller owns the ring.
    pub(super) unsafe fn extend(&self, gs: impl ExactSizeIterator<Item = Runnable>) {
        let (mut tail, count) = (self.tail.load(Relaxed), gs.len());
        assert!((tail - self.head.load(Acquire)) as usize + count <= CAPACITY, "the batch fits");
        for g in gs.take(count) {
            self.slot(tail).write(g.into());
            tail += 1;
        }
        self.tail.store(tail, Release);
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Runnable> {
        loop {
            let (head, 1..) = self.span() else { return None };
            let g = self.slot(head).read();
            if self.claim(head, 1) {
                // SAFETY: the slot was full, and moving `head` past it is the one claim.
                return Some(unsafe { g.claim() });
            }
        }
    }

    /// Takes the oldest G, unless all have left that came before `end`. In a race it may take one more.
    pub(super) fn pop_before(&self, end: u64) -> Option<Runnable> {
        (self.start() < end).then(|| self.pop())?
    }

    /// Takes the oldest `count` of `len` Gs; `None` if thieves have left fewer than `len`.
    ///
    /// # Safety
    ///
    /// The caller owns the ring, and does not push until it is done with the result.
    pub(super) unsafe fn take_older(
        &self,
        len: usize,
        count: usize,
    ) -> Option<impl Iterator<Item = Runnable>> {
        let (head, left) = self.span();
        (count <= len && len <= left && self.claim(head, count)).then(|| {
            // SAFETY: the slots are claimed, and only the caller could overwrite them.
            (head..head + count as u64).map(|index| unsafe { self.slot(index).read().claim() })
        })
    }

    /// Moves half of `victim`, rounded up, to this ring.
    ///
    /// # Safety
    ///
    /// The caller owns this ring, which is empty and is not `victim`.
    pub(super) unsafe fn steal_half(&self, victim: &Self) -> usize {
        let tail = self.tail.load(Relaxed);
        loop {
            let (head, len @ 1..) = victim.span() else { return 0 };
            let count = len.div_ceil(2).min(HALF);
            for offset in 0..count as u64 {
                self.slot(tail + offset).write(victim.slot(head + offset).read());
            }
            if victim.claim(head, count) {
                self.tail.store(tail + count as u64, Release);
                return count;
            }
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
