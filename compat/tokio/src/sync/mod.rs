//! Channels and locks.
//!
//! They are the real Tokio's, which have no cooperative budget without its runtime: a loop over an
//! always-ready channel would never yield. So each type that spends Tokio's budget is wrapped to
//! spend gpm's. [`Notify`] and [`Barrier`] are wrapped so that a dump shows where a task waits.
//!
//! Inside a task, a `blocking_*` method hands the other tasks to another thread. It panics on a
//! `current_thread` runtime, which has none.

#[macro_use]
mod wrap;

mod barrier;
pub mod broadcast;
#[allow(unsafe_code)]
mod cast;
pub mod mpsc;
mod mutex;
mod notify;
mod once_cell;
pub mod oneshot;
mod rwlock;
mod semaphore;
pub mod watch;

/// The futures that have names.
pub mod futures {
    pub use super::notify::{Notified, OwnedNotified};
}

pub use barrier::Barrier;
pub use mutex::{Mutex, MutexGuard, OwnedMutexGuard};
pub use notify::Notify;
pub use once_cell::OnceCell;
pub use real_tokio::sync::{
    AcquireError, BarrierWaitResult, MappedMutexGuard, OwnedMappedMutexGuard,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, SetError, SetOnce, SetOnceError,
    TryAcquireError, TryLockError,
};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
