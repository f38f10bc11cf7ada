//! Pointers in atomics, behind their real types: for the run queues, and for dumps.

use std::mem::ManuallyDrop;
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;
use std::task::{RawWakerVTable, Waker};

use super::cell::Header;
use super::runnable::RawG;
use super::{Runnable, Site, waker};
use crate::base::sync::{AtomicPtr, UnsafeCell};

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

/// A source location that any thread may read while it changes.
pub(crate) struct SiteSlot(AtomicPtr<Location<'static>>);

impl Default for SiteSlot {
    /// It starts with a location that means nothing, so that no read has to check for one.
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::from_ref(Location::caller()).cast_mut()))
    }
}

impl SiteSlot {
    #[inline]
    pub(crate) fn get(&self) -> Site {
        // SAFETY: it came from a `&'static`.
        unsafe { &*self.0.load(Ordering::Acquire) }
    }

    #[inline]
    pub(crate) fn set(&self, site: Site) {
        self.0.store(ptr::from_ref(site).cast_mut(), Ordering::Release);
    }
}

/// An `Option<Waker>` in two atomics, so that a dump can see whose it is.
pub(super) struct WakerSlot {
    data: AtomicPtr<()>,
    vtable: AtomicPtr<RawWakerVTable>,
    /// Lets a loom model check who changes the slot. Otherwise it has no size.
    access: UnsafeCell<()>,
}

impl WakerSlot {
    pub(super) fn new() -> Self {
        Self { data: Default::default(), vtable: Default::default(), access: UnsafeCell::new(()) }
    }

    /// # Safety
    ///
    /// No other call to this is in progress, and the earlier ones happened before.
    #[inline]
    pub(super) unsafe fn replace(&self, waker: Option<Waker>) -> Option<Waker> {
        self.access.with_mut(|_| {
            let old = (self.data.load(Ordering::Relaxed), self.vtable.load(Ordering::Relaxed));
            let (data, vtable) = match waker.map(ManuallyDrop::new) {
                Some(waker) => (waker.data(), ptr::from_ref(waker.vtable())),
                None => (ptr::null(), ptr::null()),
            };
            // Release: pairs with `peek_g`. A dump that finds a G's waker here sees that G awake.
            self.data.store(data.cast_mut(), Ordering::Release);
            self.vtable.store(vtable.cast_mut(), Ordering::Relaxed);
            // SAFETY: these are the two parts of a waker that the slot owned, or else null.
            unsafe { old.1.as_ref().map(|vtable| Waker::new(old.0, vtable)) }
        })
    }

    /// The cell that the waker is for, if it is a G's. It may be out of date or torn.
    pub(super) fn peek_g(&self) -> Option<*const Header> {
        let is_a_g = waker::is_own(self.vtable.load(Ordering::Relaxed));
        is_a_g.then(|| self.data.load(Ordering::Acquire).cast_const().cast())
    }
}
