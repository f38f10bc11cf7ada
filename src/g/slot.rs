//! `Runnable`s in atomics, for the run queues.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;

use super::Runnable;
use super::cell::Header;
use super::runnable::RawG;
use crate::base::sync::AtomicPtr;

/// A place for a `Runnable` in a lock-free queue. It does not know whether it is full.
pub(crate) struct RunnableSlot(AtomicPtr<Header>);

/// The bits of a `Runnable`, copied by someone who may yet lose the race for it.
#[derive(Clone, Copy)]
pub(crate) struct Unclaimed(*mut Header);

impl Unclaimed {
    /// # Safety
    ///
    /// The slot was full when it was read, and nobody else claims that `Runnable`.
    #[inline]
    pub(crate) unsafe fn claim(self) -> Runnable {
        // SAFETY: a full slot is not null.
        Runnable(RawG(unsafe { NonNull::new_unchecked(self.0) }))
    }
}

impl From<Runnable> for Unclaimed {
    #[inline]
    fn from(g: Runnable) -> Self {
        Self(ManuallyDrop::new(g).0.0.as_ptr())
    }
}

impl RunnableSlot {
    pub(crate) fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn read(&self) -> Unclaimed {
        Unclaimed(self.0.load(Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn write(&self, g: Unclaimed) {
        self.0.store(g.0, Ordering::Relaxed);
    }
}

/// Holds at most one `Runnable`, which any thread may take.
pub(crate) struct RunnableCell(AtomicPtr<Header>);

impl RunnableCell {
    pub(crate) fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed).is_null()
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<Runnable> {
        if self.is_empty() { None } else { self.swap(ptr::null_mut()) }
    }

    /// Two threads that call this at once may leak a `Runnable`: there is one filler.
    #[inline]
    pub(crate) fn replace(&self, g: Runnable) -> Option<Runnable> {
        let g = Unclaimed::from(g).0;
        if !self.is_empty() {
            return self.swap(g);
        }
        // Release: pairs with the Acquire in `swap`, so a taker sees the cell as it was queued.
        self.0.store(g, Ordering::Release);
        None
    }

    #[inline]
    fn swap(&self, g: *mut Header) -> Option<Runnable> {
        NonNull::new(self.0.swap(g, Ordering::AcqRel)).map(|cell| Runnable(RawG(cell)))
    }
}

impl Drop for RunnableCell {
    fn drop(&mut self) {
        drop(self.take());
    }
}
