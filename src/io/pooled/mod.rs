//! Reads and writes on a descriptor that may block, made on the pool and safe to cancel.
//!
//! A job cannot be stopped, so it may outlive its future, and even the value that started it.
//! These parts keep that harmless:
//!
//! - A [`Queue`] makes a descriptor's calls one at a time, in order. Waiting for it takes no thread.
//! - A read goes into a [`ReadAhead`] that is kept with the descriptor, for whoever reads next.
//! - A [`Writer`] reports bytes as written in the very poll that queues them, so `Pending` always
//!   means that none was taken. They are *written behind*, and a later call gives their error.
//! - The [`backlog`] knows every queue with such bytes, so that they land before the process ends.
//!
//! Writing behind is the last resort. Where the thread [`may_block`], a write that seldom waits is
//! made in the poll itself, as Go makes it, and has reached the kernel when it returns.

pub(crate) mod backlog;
mod buffer;
mod queue;
mod reader;
mod writer;

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub(crate) use buffer::Buffer;
pub(crate) use queue::{Queue, Ticket, Waiter};
pub(crate) use reader::{ReadAhead, Reader};
pub(crate) use writer::{Writer, write_all};

use crate::driver::netpoll;
use crate::g::budget;
use crate::runtime::context;
use crate::sched;
use crate::task::{self, JoinError, JoinHandle};

/// The most bytes in one read or write. It is Tokio's limit, so that what is one system call there
/// is one here.
pub(crate) const LARGEST_CALL: usize = 2 << 20;

/// Bytes that count as one more operation, so that a poll copies a few megabytes at most.
const BYTES_IN_AN_OPERATION: usize = 32 << 10;

/// Whether this thread may make a call that seldom waits: if it does, other tasks go on elsewhere.
///
/// Late in a shutdown it may not, so that the call fails as one on the pool does. A job that writes
/// until it gets an error would otherwise never end.
pub(crate) fn may_block() -> bool {
    !sched::blocking_stalls_tasks()
        && !task::is_in_local_set()
        && context::entered().is_none_or(|rt| !rt.sched().is_grace_over() || rt.takes_jobs())
}

/// Charges the task's budget for a call that moved `bytes` without waiting.
pub(crate) fn spend(bytes: usize) {
    (0..=bytes / BYTES_IN_AN_OPERATION).for_each(|_| budget::spend());
}

/// Charges for such a read or write, errors included.
pub(crate) fn charged(result: io::Result<usize>) -> io::Result<usize> {
    spend(*result.as_ref().unwrap_or(&0));
    result
}

/// Waits for `job`, if there is one, and removes it.
pub(crate) fn poll_job<R>(
    job: &mut Option<JoinHandle<R>>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Option<R>>> {
    let Some(running) = job else { return Poll::Ready(Ok(None)) };
    let ended = ready!(Pin::new(running).poll(cx));
    *job = None;
    Poll::Ready(ended.map(Some).map_err(job_failure))
}

/// The error of an I/O call whose job gave no result. Only shutdown cancels such a job.
pub(crate) fn job_failure(error: JoinError) -> io::Error {
    if error.is_aborted() { netpoll::shut_down() } else { error.into() }
}

/// Repeats `call` while signals interrupt it.
pub(crate) fn uninterrupted(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
