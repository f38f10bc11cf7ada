//! A runtime whose tasks need not be `Send`: a `current_thread` one with a `LocalSet`.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use super::{Builder, EnterGuard, Handle, Runtime, RuntimeMetrics};
use crate::task::{JoinHandle, LocalSet};

/// The settings of [`Builder::build_local`]. There are none yet.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions(PhantomData<*mut ()>);

/// A runtime that stays on one thread, where [`spawn_local`](crate::task::spawn_local) works
/// without a `LocalSet`.
#[derive(Debug)]
pub struct LocalRuntime {
    // First, so that the tasks' destructors still have a runtime.
    tasks: Tasks,
    runtime: Runtime,
}

#[derive(Debug)]
struct Tasks {
    /// `None` only in `drop`.
    set: Option<LocalSet>,
    handle: Handle,
}

impl Drop for Tasks {
    fn drop(&mut self) {
        let _entered = self.handle.enter();
        self.set = None;
    }
}

impl LocalRuntime {
    /// Starts one with the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread().build_local(LocalOptions::default())
    }

    pub(super) fn on(runtime: Runtime) -> Self {
        let set = LocalSet::new();
        set.attach_to(runtime.handle());
        Self { tasks: Tasks { set: Some(set), handle: runtime.handle().clone() }, runtime }
    }

    fn set(&self) -> &LocalSet {
        self.tasks.set.as_ref().expect("it is there until the drop")
    }

    /// A handle to this runtime, which can be cloned and sent anywhere.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Runs `future` to its end, and the runtime's tasks meanwhile.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.runtime.block_on(self.set().run_until(Box::pin(future)))
    }

    /// Starts a task that need not be `Send`.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.set().spawn_local(future)
    }

    /// Runs `job` on this runtime's pool for blocking calls.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.runtime.spawn_blocking(job)
    }

    /// Makes this the thread's current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// A live view of the runtime's figures.
    pub fn metrics(&self) -> RuntimeMetrics {
        self.runtime.metrics()
    }

    /// Shuts down, waiting at most `timeout`.
    pub fn shutdown_timeout(self, timeout: Duration) {
        drop(self.tasks);
        self.runtime.shutdown_timeout(timeout);
    }

    /// Starts the shutdown and returns at once.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}
