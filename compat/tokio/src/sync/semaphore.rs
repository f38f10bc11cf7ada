//! A fair counting semaphore.
//!
//! A permit has to name the wrapper, so the real one is forgotten and ours gives the count back.

use std::ptr;
use std::sync::Arc;

use gpm::__private::located_as;
use gpm::inspect::Wait;
use gpm::task::coop::has_budget_remaining;
use real_tokio::sync as real;

use super::wrap::blocking;
use super::{AcquireError, TryAcquireError};
use crate::budget::charge_for;

/// A count of permits that tasks wait for, in turn. A cancelled waiter loses its place.
pub struct Semaphore(real::Semaphore);

same_traits!([] Semaphore => real::Semaphore: Debug);

fn take_over(permit: real::SemaphorePermit<'_>) -> usize {
    let permits = permit.num_permits();
    permit.forget();
    permits
}

impl Semaphore {
    /// The most permits that it can hold.
    pub const MAX_PERMITS: usize = real::Semaphore::MAX_PERMITS;

    /// A semaphore with `permits`. Panics above [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        Self(real::Semaphore::new(permits))
    }

    /// As [`new`](Self::new), for a `static`.
    pub const fn const_new(permits: usize) -> Self {
        Self(real::Semaphore::const_new(permits))
    }

    forward! {
        /// The permits that are free.
        fn available_permits(&self) -> usize;
        /// Adds permits. Panics above [`MAX_PERMITS`](Self::MAX_PERMITS).
        fn add_permits(&self, permits: usize);
        /// Removes up to `permits` free ones, and tells how many that was.
        fn forget_permits(&self, permits: usize) -> usize;
        /// Fails every acquisition, those that wait too.
        fn close(&self);
        /// Whether it has been closed.
        fn is_closed(&self) -> bool;
    }

    /// Pays for the permits and takes them over, unless it is closed during the yield.
    async fn charged(
        &self,
        acquired: Result<real::SemaphorePermit<'_>, AcquireError>,
    ) -> Result<usize, AcquireError> {
        let yields = !has_budget_remaining();
        let permit = charge_for(acquired).await?;
        if yields && self.is_closed() {
            // Only the real semaphore can make the error, and now it does so at once.
            Box::pin(self.0.acquire()).await?.forget();
        }
        Ok(take_over(permit))
    }

    /// Waits for a permit.
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for `permits` at once.
    #[track_caller]
    pub fn acquire_many(
        &self,
        permits: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        located_as(Wait::Lock, async move {
            let permits = self.charged(self.0.acquire_many(permits).await).await?;
            Ok(SemaphorePermit { semaphore: self, permits })
        })
    }

    /// Takes a permit if one is free.
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `permits` if that many are free.
    pub fn try_acquire_many(&self, permits: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        let permits = take_over(self.0.try_acquire_many(permits)?);
        Ok(SemaphorePermit { semaphore: self, permits })
    }

    /// [`acquire`](Self::acquire) for synchronous code.
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.blocking_acquire_many(1)
    }

    /// [`acquire_many`](Self::acquire_many) for synchronous code.
    #[track_caller]
    pub fn blocking_acquire_many(&self, permits: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        let permits = take_over(blocking(|| self.0.blocking_acquire_many(permits))?);
        Ok(SemaphorePermit { semaphore: self, permits })
    }

    /// [`acquire`](Self::acquire) with a permit that borrows nothing.
    #[track_caller]
    pub fn acquire_owned(
        self: Arc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        self.acquire_many_owned(1)
    }

    /// [`acquire_many`](Self::acquire_many) with a permit that borrows nothing.
    #[track_caller]
    pub fn acquire_many_owned(
        self: Arc<Self>,
        permits: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        located_as(Wait::Lock, async move {
            let permits = self.charged(self.0.acquire_many(permits).await).await?;
            Ok(OwnedSemaphorePermit { semaphore: self, permits })
        })
    }

    /// [`try_acquire`](Self::try_acquire) with a permit that borrows nothing.
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// [`try_acquire_many`](Self::try_acquire_many) with a permit that borrows nothing.
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        permits: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        let permits = take_over(self.0.try_acquire_many(permits)?);
        Ok(OwnedSemaphorePermit { semaphore: self, permits })
    }

    /// [`acquire_owned`](Self::acquire_owned) for synchronous code.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.blocking_acquire_many_owned(1)
    }

    /// [`acquire_many_owned`](Self::acquire_many_owned) for synchronous code.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        permits: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        let permits = take_over(blocking(|| self.0.blocking_acquire_many(permits))?);
        Ok(OwnedSemaphorePermit { semaphore: self, permits })
    }
}

/// Permits of a [`Semaphore`], which go back to it when this is dropped.
#[derive(Debug)]
#[clippy::has_significant_drop]
#[must_use = "the permits are held only while this lives"]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    permits: usize,
}

/// A [`SemaphorePermit`] that holds its semaphore's `Arc`.
#[derive(Debug)]
#[clippy::has_significant_drop]
#[must_use = "the permits are held only while this lives"]
pub struct OwnedSemaphorePermit {
    semaphore: Arc<Semaphore>,
    permits: usize,
}

macro_rules! permit {
    ($type:ty, $semaphore:ty) => {
        impl $type {
            /// Drops the permits without giving them back.
            pub fn forget(mut self) {
                self.permits = 0;
            }

            /// Takes over the permits of `other`. Panics if they are another semaphore's.
            #[track_caller]
            pub fn merge(&mut self, mut other: Self) {
                let is_same = ptr::eq::<Semaphore>(&*self.semaphore, &*other.semaphore);
                assert!(is_same, "cannot merge the permits of different semaphores");
                let sum = self.permits.checked_add(other.permits);
                self.permits = sum.expect("the merged number of permits overflows");
                other.permits = 0;
            }

            /// Moves `permits` to a value of their own, if it has that many.
            pub fn split(&mut self, permits: usize) -> Option<Self> {
                self.permits = self.permits.checked_sub(permits)?;
                Some(Self { semaphore: Clone::clone(&self.semaphore), permits })
            }

            /// The semaphore that they came from.
            pub fn semaphore(&self) -> &$semaphore {
                &self.semaphore
            }

            /// How many permits it holds.
            pub fn num_permits(&self) -> usize {
                self.permits
            }
        }

        impl Drop for $type {
            fn drop(&mut self) {
                self.semaphore.add_permits(self.permits);
            }
        }
    };
}

permit!(SemaphorePermit<'_>, Semaphore);
permit!(OwnedSemaphorePermit, Arc<Semaphore>);
