//! Channels and locks.
//!
//! They are the real Tokio's, which have no cooperative budget without its runtime: a loop over an
//! always-ready channel would never yield. So each type that spends Tokio's budget is wrapped to
//! spend gpm's.
//!
//! Inside a task, a `blocking_*` method hands the other tasks to another thread. It panics on a
//! `current_thread` runtime, which has none.

#[macro_use]
mod wrap;

pub mod broadcast;
#[allow(unsafe_code)]
mod cast;
pub mod mpsc;
mod mutex;
pub mod oneshot;
mod rwlock;
mod semaphore;
pub mod watch;

pub use mutex::{Mutex, MutexGuard, OwnedMutexGuard};
pub use real_tokio::sync::{
    AcquireError, Barrier, BarrierWaitResult, MappedMutexGuard, Notify, OnceCell,
    OwnedMappedMutexGuard, RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard, SetError,
    SetOnce, SetOnceError, TryAcquireError, TryLockError, futures,
};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
