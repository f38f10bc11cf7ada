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
    /// `None` only during the shutdown.
    parts: Option<(LocalSet, Runtime)>,
    handle: Handle,
}

impl LocalRuntime {
    /// Starts one with the default settings.
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread().build_local(LocalOptions::default())
    }

    pub(super) fn on(runtime: Runtime) -> Self {
        let set = LocalSet::new();
        gpm::__private::adopt_local_set(runtime.handle(), &set);
        Self { handle: runtime.handle().clone(), parts: Some((set, runtime)) }
    }

    fn parts(&self) -> &(LocalSet, Runtime) {
        self.parts.as_ref().expect("they are there until the shutdown")
    }

    methods_of_handle!();

    /// Runs `future` to its end, and the runtime's tasks meanwhile.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let (set, runtime) = self.parts();
        runtime.block_on(set.run_until(Box::pin(future)))
    }

    /// Starts a task that need not be `Send`.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.parts().0.spawn_local(future)
    }

    /// Shuts down, waiting at most `timeout`.
    pub fn shutdown_timeout(mut self, timeout: Duration) {
        self.shut_down(|runtime| runtime.shutdown_timeout(timeout));
    }

    /// Starts the shutdown and returns at once.
    pub fn shutdown_background(mut self) {
        self.shut_down(Runtime::shutdown_background);
    }

    /// The local tasks go first, since a blocking job that `end` waits for may wait for them.
    fn shut_down(&mut self, end: impl FnOnce(Runtime)) {
        let Some((set, runtime)) = self.parts.take() else { return };
        // It outlives the set, so that `spawn_local` in any task's destructor cancels, not panics.
        let _closed = set.enter();
        let entered = self.handle.enter();
        drop(set);
        drop(entered);
        end(runtime);
    }
}

impl Drop for LocalRuntime {
    fn drop(&mut self) {
        self.shut_down(drop);
    }
}
