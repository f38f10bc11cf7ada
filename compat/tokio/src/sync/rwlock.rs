//! A fair lock for many readers or one writer.

use std::sync::Arc;

use gpm::__private::located_as;
use gpm::inspect::Wait;
use real_tokio::sync as real;

use super::wrap::blocking;
use super::{RwLockReadGuard, RwLockWriteGuard, TryLockError};
use crate::budget::charge_for;

/// A lock for many readers or one writer, which can be held across an `.await`. Waiters get it in
/// turn; a cancelled one loses its place.
#[derive(Default)]
#[repr(transparent)]
pub struct RwLock<T: ?Sized>(real::RwLock<T>);

/// Shares an [`RwLock`], and holds its `Arc`, until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T>(real::OwnedRwLockReadGuard<T, U>);

/// Holds an [`RwLock`] alone, and its `Arc`, until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T: ?Sized>(real::OwnedRwLockWriteGuard<T>);

/// An [`OwnedRwLockWriteGuard`] narrowed to a part of the value.
#[clippy::has_significant_drop]
pub struct OwnedRwLockMappedWriteGuard<T: ?Sized, U: ?Sized = T>(
    real::OwnedRwLockMappedWriteGuard<T, U>,
);

same_traits!([T: ?Sized] RwLock<T> => real::RwLock<T>: Debug);
same_traits!([T: ?Sized, U: ?Sized] OwnedRwLockReadGuard<T, U> => real::OwnedRwLockReadGuard<T, U>:
    Deref, Debug, Display);
same_traits!([T: ?Sized] OwnedRwLockWriteGuard<T> => real::OwnedRwLockWriteGuard<T>:
    Deref, DerefMut, Debug, Display);
same_traits!([T: ?Sized, U: ?Sized]
    OwnedRwLockMappedWriteGuard<T, U> => real::OwnedRwLockMappedWriteGuard<T, U>:
    Deref, DerefMut, Debug, Display);

impl<T> RwLock<T> {
    /// An unlocked lock.
    pub fn new(value: T) -> Self {
        Self(real::RwLock::new(value))
    }

    /// An unlocked lock for at most `readers` at once. Panics if that is 0 or too large.
    #[track_caller]
    pub fn with_max_readers(value: T, readers: u32) -> Self {
        Self(real::RwLock::with_max_readers(value, readers))
    }

    /// As [`new`](Self::new), for a `static`.
    pub const fn const_new(value: T) -> Self {
        Self(real::RwLock::const_new(value))
    }

    /// As [`with_max_readers`](Self::with_max_readers), for a `static`.
    pub const fn const_with_max_readers(value: T, readers: u32) -> Self {
        Self(real::RwLock::const_with_max_readers(value, readers))
    }

    /// The value inside.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        located_as(Wait::Lock, async move { charge_for(self.0.read().await).await })
    }

    /// Waits for sole access.
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        located_as(Wait::Lock, async move { charge_for(self.0.write().await).await })
    }

    forward! {
        /// Takes shared access if that needs no wait.
        fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError>;
        /// Takes sole access if that needs no wait.
        fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError>;
        /// [`read`](Self::read) for synchronous code.
        blocking fn blocking_read(&self) -> RwLockReadGuard<'_, T>;
        /// [`write`](Self::write) for synchronous code.
        blocking fn blocking_write(&self) -> RwLockWriteGuard<'_, T>;
        /// The value inside, which an exclusive borrow reaches without locking.
        fn get_mut(&mut self) -> &mut T;
    }

    /// [`read`](Self::read) with a guard that borrows nothing.
    #[track_caller]
    pub fn read_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        located_as(Wait::Lock, async move {
            OwnedRwLockReadGuard(charge_for(self.into_real().read_owned().await).await)
        })
    }

    /// [`write`](Self::write) with a guard that borrows nothing.
    #[track_caller]
    pub fn write_owned(self: Arc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        located_as(Wait::Lock, async move {
            OwnedRwLockWriteGuard(charge_for(self.into_real().write_owned().await).await)
        })
    }

    /// [`try_read`](Self::try_read) with a guard that borrows nothing.
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        self.into_real().try_read_owned().map(OwnedRwLockReadGuard)
    }

    /// [`try_write`](Self::try_write) with a guard that borrows nothing.
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        self.into_real().try_write_owned().map(OwnedRwLockWriteGuard)
    }

    /// [`read_owned`](Self::read_owned) for synchronous code.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        OwnedRwLockReadGuard(blocking(|| self.into_real().blocking_read_owned()))
    }

    /// [`write_owned`](Self::write_owned) for synchronous code.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        OwnedRwLockWriteGuard(blocking(|| self.into_real().blocking_write_owned()))
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    /// Narrows the guard to a part of the value.
    pub fn map<F, V: ?Sized>(this: Self, part: F) -> OwnedRwLockReadGuard<T, V>
    where
        F: FnOnce(&U) -> &V,
    {
        OwnedRwLockReadGuard(real::OwnedRwLockReadGuard::map(this.0, part))
    }

    /// Narrows the guard to a part of the value, or gives it back if there is none.
    pub fn try_map<F, V: ?Sized>(this: Self, part: F) -> Result<OwnedRwLockReadGuard<T, V>, Self>
    where
        F: FnOnce(&U) -> Option<&V>,
    {
        real::OwnedRwLockReadGuard::try_map(this.0, part).map(OwnedRwLockReadGuard).map_err(Self)
    }

    /// The lock that it holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        RwLock::from_real_arc(real::OwnedRwLockReadGuard::rwlock(&this.0))
    }
}

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    /// Narrows the guard to a part of the value.
    pub fn map<F, U: ?Sized>(this: Self, part: F) -> OwnedRwLockMappedWriteGuard<T, U>
    where
        F: FnOnce(&mut T) -> &mut U,
    {
        OwnedRwLockMappedWriteGuard(real::OwnedRwLockWriteGuard::map(this.0, part))
    }

    /// Narrows the guard to a part of the value, or gives it back if there is none.
    pub fn try_map<F, U: ?Sized>(
        this: Self,
        part: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, U>, Self>
    where
        F: FnOnce(&mut T) -> Option<&mut U>,
    {
        let mapped = real::OwnedRwLockWriteGuard::try_map(this.0, part);
        mapped.map(OwnedRwLockMappedWriteGuard).map_err(Self)
    }

    /// [`map`](Self::map) to the whole value.
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        OwnedRwLockMappedWriteGuard(real::OwnedRwLockWriteGuard::into_mapped(this.0))
    }

    /// Turns sole access into shared access, with no writer in between.
    pub fn downgrade(self) -> OwnedRwLockReadGuard<T> {
        OwnedRwLockReadGuard(self.0.downgrade())
    }

    /// Narrows the guard to a part of the value, and [downgrades](Self::downgrade) it.
    pub fn downgrade_map<F, U: ?Sized>(this: Self, part: F) -> OwnedRwLockReadGuard<T, U>
    where
        F: FnOnce(&T) -> &U,
    {
        OwnedRwLockReadGuard(real::OwnedRwLockWriteGuard::downgrade_map(this.0, part))
    }

    /// [`downgrade_map`](Self::downgrade_map), or the guard back if there is no such part.
    pub fn try_downgrade_map<F, U: ?Sized>(
        this: Self,
        part: F,
    ) -> Result<OwnedRwLockReadGuard<T, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        let mapped = real::OwnedRwLockWriteGuard::try_downgrade_map(this.0, part);
        mapped.map(OwnedRwLockReadGuard).map_err(Self)
    }

    /// The lock that it holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        RwLock::from_real_arc(real::OwnedRwLockWriteGuard::rwlock(&this.0))
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    /// Narrows the guard further.
    pub fn map<F, V: ?Sized>(this: Self, part: F) -> OwnedRwLockMappedWriteGuard<T, V>
    where
        F: FnOnce(&mut U) -> &mut V,
    {
        OwnedRwLockMappedWriteGuard(real::OwnedRwLockMappedWriteGuard::map(this.0, part))
    }

    /// Narrows the guard further, or gives it back if there is no such part.
    pub fn try_map<F, V: ?Sized>(
        this: Self,
        part: F,
    ) -> Result<OwnedRwLockMappedWriteGuard<T, V>, Self>
    where
        F: FnOnce(&mut U) -> Option<&mut V>,
    {
        let mapped = real::OwnedRwLockMappedWriteGuard::try_map(this.0, part);
        mapped.map(OwnedRwLockMappedWriteGuard).map_err(Self)
    }

    /// The lock that it holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        RwLock::from_real_arc(real::OwnedRwLockMappedWriteGuard::rwlock(&this.0))
    }
}
