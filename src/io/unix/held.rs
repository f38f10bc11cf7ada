//! The value in an `AsyncFd`, which can be asked for its descriptor with no `T: AsFd` in sight.
//!
//! `Drop` has to ask, and a bound there would spread to every type that holds an `AsyncFd<T>`. A
//! plain `fn(&T)` would make them all invariant in `T`, so the pointer's type is erased.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::ptr;

pub(super) struct Held<T> {
    value: T,
    /// Made for the type that `value` had when it was last written. `T` may since have become a
    /// supertype of that, but the value is still the same.
    ask: unsafe fn(*const ()) -> RawFd,
}

/// # Safety
///
/// `value` points to a live `T`.
unsafe fn ask<T: AsFd>(value: *const ()) -> RawFd {
    // SAFETY: the caller vouches for the type, and the reference ends with this call.
    unsafe { &*value.cast::<T>() }.as_fd().as_raw_fd()
}

impl<T: AsFd> Held<T> {
    pub(super) fn new(value: T) -> Self {
        Self { value, ask: ask::<T> }
    }

    pub(super) fn get_mut(&mut self) -> &mut T {
        self.ask = ask::<T>;
        &mut self.value
    }
}

impl<T> Held<T> {
    pub(super) fn get_ref(&self) -> &T {
        &self.value
    }

    pub(super) fn into_inner(self) -> T {
        self.value
    }
}

impl<T> AsFd for Held<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: only `new` and `get_mut` let `value` be written, and each sets `ask` for its
        // type. One that can change behind `&` is invariant. `AsFd` keeps the descriptor open for
        // as long as `value` is borrowed.
        unsafe { BorrowedFd::borrow_raw((self.ask)(ptr::from_ref(&self.value).cast())) }
    }
}
