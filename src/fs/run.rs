//! The two places where a call can run: on the pool, or inline against the task's budget.

use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};

use crate::g::budget;
use crate::io::pooled::{self, backlog, job_failure};
use crate::runtime::Handle;
use crate::sys::nowait;
use crate::task::spawn_blocking;

/// Runs `call` on the pool.
pub(super) async fn pooled<R: Send + 'static>(
    call: impl FnOnce() -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    spawn_blocking(call).await.map_err(job_failure)?
}

/// Runs `call` on the pool, with a copy of `path`, once that file has what was written behind.
pub(super) async fn on_path<R: Send + 'static>(
    path: &Path,
    call: impl FnOnce(PathBuf) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    let path = path.to_owned();
    pooled(move || {
        backlog::finish_file(&path);
        call(path)
    })
    .await
}

/// Opens `path` for reading on the pool, and gives it to `then` there. Shutdown does not wait for
/// that, since a FIFO may never answer.
pub(super) async fn opened<R: Send + 'static>(
    path: &Path,
    then: fn(std::fs::File) -> io::Result<R>,
) -> io::Result<R> {
    let path = path.to_owned();
    let call = move || {
        backlog::finish_file(&path);
        std::fs::File::open(path).inspect(nowait::learn_mount).and_then(then)
    };
    Handle::current().spawn_abandonable(call).await.map_err(job_failure)?
}

/// Tries a call by path that never waits. `size` tells how many bytes it has moved.
pub(super) async fn inline<R>(
    call: impl FnOnce() -> Option<R>,
    size: fn(&R) -> usize,
) -> Option<R> {
    allowance().await;
    // The path may lead to a file that lacks bytes which have been reported as written.
    (!backlog::has_files()).then(call)?.inspect(|output| pooled::spend(size(output)))
}

/// Yields if the budget has no room for an inline call.
pub(super) async fn allowance() {
    poll_fn(|cx| budget::poll_allowance(cx)).await;
}
