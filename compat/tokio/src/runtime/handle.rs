//! A reference to a runtime.

use std::fmt;
use std::ops::Deref;

use super::{EnterGuard, Id, RuntimeFlavor, RuntimeMetrics};
use crate::task::JoinHandle;

/// A reference to a [`Runtime`](super::Runtime) that can be cloned and sent anywhere.
#[derive(Clone, Debug)]
pub struct Handle(pub(super) gpm::runtime::Handle);

impl Handle {
    /// The runtime that this thread is in, or else gpm's default runtime.
    pub fn current() -> Self {
        Self(gpm::runtime::Handle::current())
    }

    /// The runtime that this thread is in. It never falls back to the default runtime.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        gpm::runtime::Handle::try_current().map(Self).map_err(TryCurrentError)
    }

    /// Makes this the thread's current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }

    /// What tells this runtime from every other.
    pub fn id(&self) -> Id {
        self.0.id()
    }

    /// The name that its builder gave it.
    pub fn name(&self) -> Option<&str> {
        self.0.name()
    }

    /// Whether it has threads of its own.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        self.0.runtime_flavor()
    }

    /// A live view of the runtime's figures.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.0.clone())
    }

    /// Runs `future` to its end on the calling thread. It may be called inside a task.
    ///
    /// The tasks, timers and sockets of a `current_thread` runtime go on only while some thread is
    /// in [`Runtime::block_on`](super::Runtime::block_on).
    #[inline(always)]
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        gpm::__private::block_on_without_driving(&self.0, future)
    }

    /// Starts a task on this runtime.
    #[inline(always)]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.0.spawn(future)
    }

    /// Runs `job` on this runtime's pool for blocking calls.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.0.spawn_blocking(job)
    }
}

/// This also lets gpm's `JoinSet::spawn_on` take it.
impl Deref for Handle {
    type Target = gpm::runtime::Handle;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The error of [`Handle::try_current`]: the thread is in no runtime.
#[derive(Debug)]
pub struct TryCurrentError(gpm::runtime::TryCurrentError);

impl TryCurrentError {
    /// Always true: that is the only cause.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false: gpm's record of the current runtime lasts as long as the thread.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for TryCurrentError {}
