//! The two places where a call can run: on the pool, or inline against the task's budget.

use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};

use crate::g::budget;
use crate::io::pooled::job_failure;
use crate::runtime::Handle;
use crate::sys::nowait;
use crate::task::spawn_blocking;

/// Bytes that count as one more operation, so that a poll copies a few megabytes at most.
const BYTES_IN_AN_OPERATION: usize = 32 << 10;

/// Runs `call` on the pool.
pub(super) async fn pooled<R: Send + 'static>(
    call: impl FnOnce() -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    spawn_blocking(call).await.map_err(job_failure)?
}

/// Runs `call` on the pool, with a copy of `path`.
pub(super) async fn on_path<R: Send + 'static>(
    path: &Path,
    call: impl FnOnce(PathBuf) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let path = path.to_owned();
    pooled(move || call(path)).await
}

/// Opens `path` for reading on the pool, and gives it to `then` there. Shutdown does not wait for
/// that, since a FIFO may never answer.
pub(super) async fn opened<R: Send + 'static>(
    path: &Path,
    then: fn(std::fs::File) -> io::Result<R>,
) -> io::Result<R> {
    let path = path.to_owned();
    let call = move || std::fs::File::open(path).inspect(nowait::learn_mount).and_then(then);
    Handle::current().spawn_abandonable(call).await.map_err(job_failure)?
}

/// Yields if the budget has no room for an inline call.
pub(super) async fn allowance() {
    poll_fn(|cx| budget::poll_allowance(cx)).await;
}

/// Charges for an inline call that moved `bytes`.
pub(super) fn spend(bytes: usize) {
    (0..=bytes / BYTES_IN_AN_OPERATION).for_each(|_| budget::spend());
}

/// Charges for an inline read or write, errors included.
pub(super) fn charged(result: io::Result<usize>) -> io::Result<usize> {
    spend(*result.as_ref().unwrap_or(&0));
    result
}
