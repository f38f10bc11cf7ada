//! A fair lock that can be held across an `.await`.

use std::sync::Arc;

use gpm::__private::located_as;
use gpm::inspect::Wait;
use real_tokio::sync as real;

use super::wrap::blocking;
use super::{MappedMutexGuard, OwnedMappedMutexGuard, TryLockError};
use crate::budget::charge_for;

/// A lock that can be held across an `.await`. Waiters get it in turn; a cancelled one loses its
/// place.
#[derive(Default)]
#[repr(transparent)]
pub struct Mutex<T: ?Sized>(real::Mutex<T>);

/// Holds a [`Mutex`] until it is dropped.
#[clippy::has_significant_drop]
#[must_use = "the lock is held only while the guard lives"]
pub struct MutexGuard<'a, T: ?Sized>(real::MutexGuard<'a, T>);

/// Holds a [`Mutex`], and its `Arc`, until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedMutexGuard<T: ?Sized>(real::OwnedMutexGuard<T>);

same_traits!([T: ?Sized] Mutex<T> => real::Mutex<T>: Debug);
same_traits!(['a, T: ?Sized] MutexGuard<'a, T> => real::MutexGuard<'a, T>:
    Deref, DerefMut, Debug, Display);
same_traits!([T: ?Sized] OwnedMutexGuard<T> => real::OwnedMutexGuard<T>:
    Deref, DerefMut, Debug, Display);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(real::Mutex::new(value))
    }

    /// As [`new`](Self::new), for a `static`.
    pub const fn const_new(value: T) -> Self {
        Self(real::Mutex::const_new(value))
    }

    /// The value inside.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        located_as(Wait::Lock, async move { MutexGuard(charge_for(self.0.lock().await).await) })
    }

    /// Waits for the lock, and gives a guard that borrows nothing.
    #[track_caller]
    pub fn lock_owned(self: Arc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        located_as(Wait::Lock, async move {
            OwnedMutexGuard(charge_for(self.into_real().lock_owned().await).await)
        })
    }

    /// Takes the lock if it is free.
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        self.0.try_lock().map(MutexGuard)
    }

    /// Takes the lock if it is free, and gives a guard that borrows nothing.
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        self.into_real().try_lock_owned().map(OwnedMutexGuard)
    }

    /// [`lock`](Self::lock) for synchronous code.
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(blocking(|| self.0.blocking_lock()))
    }

    /// [`lock_owned`](Self::lock_owned) for synchronous code.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        OwnedMutexGuard(blocking(|| self.into_real().blocking_lock_owned()))
    }

    forward! {
        /// The value inside, which an exclusive borrow reaches without locking.
        fn get_mut(&mut self) -> &mut T;
    }
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    /// Narrows the guard to a part of the value.
    pub fn map<U: ?Sized, F>(this: Self, part: F) -> MappedMutexGuard<'a, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        real::MutexGuard::map(this.0, part)
    }

    /// Narrows the guard to a part of the value, or gives it back if there is none.
    pub fn try_map<U: ?Sized, F>(this: Self, part: F) -> Result<MappedMutexGuard<'a, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        real::MutexGuard::try_map(this.0, part).map_err(Self)
    }

    /// The mutex that it holds.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        Mutex::from_real(real::MutexGuard::mutex(&this.0))
    }
}

impl<T: ?Sized> OwnedMutexGuard<T> {
    /// Narrows the guard to a part of the value.
    pub fn map<U: ?Sized, F>(this: Self, part: F) -> OwnedMappedMutexGuard<T, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        real::OwnedMutexGuard::map(this.0, part)
    }

    /// Narrows the guard to a part of the value, or gives it back if there is none.
    pub fn try_map<U: ?Sized, F>(this: Self, part: F) -> Result<OwnedMappedMutexGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        real::OwnedMutexGuard::try_map(this.0, part).map_err(Self)
    }

    /// The mutex that it holds.
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        Mutex::from_real_arc(real::OwnedMutexGuard::mutex(&this.0))
    }
}
