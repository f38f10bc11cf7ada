//! Keeps later calls behind a cancelled `write_at` or `set_len`.
//!
//! Those take `&self` and may run side by side, so they are not in the file's queue. Only one
//! whose future is dropped has to be waited for, because its caller can no longer do so.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;

use crate::fs::run;

/// Resolves when a job has run, or has been dropped.
type Ended = Shared<oneshot::Receiver<()>>;

#[derive(Default)]
pub(super) struct Changes {
    cancelled: Mutex<Vec<Ended>>,
    /// Each clone remembers one waker, and the halves of a split file may be in two tasks.
    awaited: [Option<Ended>; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Read,
    Write,
}

/// Lists a job as cancelled if it is dropped before the job ends.
struct Watch<'a>(&'a Changes, Option<oneshot::Receiver<()>>);

impl Changes {
    /// Runs `change` on the pool.
    pub(super) async fn run<R: Send + 'static>(
        &self,
        change: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        let (running, ended) = oneshot::channel();
        let _watch = Watch(self, Some(ended));
        run::pooled(move || {
            let _running = running;
            change()
        })
        .await
    }

    /// Waits for the changes that have been cancelled so far.
    pub(super) async fn wait(&self) {
        let cancelled = self.lock().clone();
        for ended in cancelled {
            let _ = ended.clone().await;
            // Dropped after the lock: the entry may hold a waker, which is user code.
            let _entry = self.lock().extract_if(.., |listed| listed.ptr_eq(&ended)).next();
        }
    }

    /// As `wait`, with no lock.
    pub(super) fn poll_wait(&mut self, side: Side, cx: &mut Context<'_>) -> Poll<()> {
        let cancelled = self.cancelled.get_mut().unwrap_or_else(PoisonError::into_inner);
        let awaited = &mut self.awaited[side as usize];
        while let Some(ended) = cancelled.last() {
            let _ = ready!(awaited.insert(ended.clone()).poll_unpin(cx));
            cancelled.pop();
        }
        Poll::Ready(())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Ended>> {
        self.cancelled.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if let Some(ended) = self.1.take_if(|ended| ended.try_recv().is_ok()) {
            self.0.lock().push(ended.shared());
        }
    }
}
