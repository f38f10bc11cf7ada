//! Writing behind: bytes are accepted now, and written by the pool.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};

use super::{Buffer, Queue, Ticket, Waiter, uninterrupted};
use crate::base::sync::Mutex;
use crate::sys::nowait::FileId;

/// The memory that a stream's queued writes may hold before the next has to wait.
const MOST_QUEUED: usize = 256 << 10;

/// About what a queued write takes besides its bytes.
const OVERHEAD: usize = 128;

/// One handle's writes to a stream. Its clones write to the same stream, in one order.
pub(crate) struct Writer {
    stream: Arc<Stream>,
    waiter: Waiter,
    last_write: Ticket,
    /// Made by the first write, since most handles never write behind.
    failure: Option<Arc<Failure>>,
}

#[derive(Default)]
struct Stream {
    queued_bytes: AtomicUsize,
    /// The error of a handle that has gone, for the next call on another.
    orphaned: Mutex<Option<io::Error>>,
    has_complained: AtomicBool,
}

/// The error of one handle's write, until a call on that handle takes it.
struct Failure {
    error: Mutex<Option<io::Error>>,
    stream: Arc<Stream>,
}

impl Writer {
    pub(crate) fn queue(&self) -> &Arc<Queue> {
        self.waiter.queue()
    }

    /// Waits for the turn to write, and gives the error of an earlier write if there is one.
    ///
    /// A write that fails takes those queued behind it along. So a writer `may_run_ahead` of the
    /// pool only where an error ends the stream anyway; otherwise it waits for the earlier writes.
    /// It waits once at most, so a crowd of writers costs a wake-up each.
    pub(crate) fn poll_ready(
        &mut self,
        cx: &Context<'_>,
        may_run_ahead: bool,
    ) -> Poll<io::Result<()>> {
        let has_room = self.stream.queued_bytes.load(Relaxed) < MOST_QUEUED;
        let has_failed = self.failure.as_ref().is_some_and(|own| own.error.lock().is_some());
        if may_run_ahead && has_room && !has_failed && self.waiter.awaited().is_none() {
            return Poll::Ready(self.stream.orphaned.lock().take().map_or(Ok(()), Err));
        }
        self.poll_flush(cx)
    }

    /// Waits for the writes so far, and gives the error of one that failed.
    pub(crate) fn poll_flush(&mut self, cx: &Context<'_>) -> Poll<io::Result<()>> {
        let earlier = self.waiter.awaited().unwrap_or_else(|| self.queue().last_binding());
        ready!(self.waiter.poll_through(cx, earlier.max(self.last_write)));
        Poll::Ready(self.take_error())
    }

    /// The caller has waited for this handle's writes, or later ones could land after the gap.
    pub(crate) fn take_error(&self) -> io::Result<()> {
        let own = self.failure.as_ref().and_then(|own| own.error.lock().take());
        own.or_else(|| self.stream.orphaned.lock().take()).map_or(Ok(()), Err)
    }

    /// Accepts all of `parts`, of which the caller has `written` some, and gives the count. `write`
    /// later gets the rest in one piece. An error means that nothing was accepted.
    pub(crate) fn write_behind(
        &mut self,
        parts: &[IoSlice<'_>],
        written: usize,
        file: Option<FileId>,
        write: impl FnOnce(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<usize> {
        let len = parts.iter().map(|part| part.len()).sum();
        if written == len {
            return Ok(len);
        }
        let bytes = Buffer::copy_of(parts);
        let (held, failure) = (Held::new(&self.stream, len + OVERHEAD), self.failure());
        let call = move || {
            let _held = held;
            let follows_a_gap = failure.error.lock().is_some();
            if follows_a_gap { Ok(()) } else { write(&bytes[written..]) }
        };
        match self.submit(file, call) {
            Ok(_) => Ok(len),
            Err(_) if written > 0 => Ok(written),
            Err(error) => Err(error),
        }
    }

    /// Queues a call whose error is reported as that of a write.
    pub(crate) fn submit(
        &mut self,
        file: Option<FileId>,
        call: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<Ticket> {
        let failure = self.failure();
        self.last_write = self.queue().submit(file, move || {
            if let Err(error) = call() {
                failure.error.lock().get_or_insert(error);
            }
        })?;
        Ok(self.last_write)
    }

    /// Whether any handle's bytes have yet to be written.
    pub(crate) fn is_behind(&self) -> bool {
        // Acquire: pairs with the drop of `Held`, which follows the write.
        self.stream.queued_bytes.load(Acquire) > 0
    }

    fn failure(&mut self) -> Arc<Failure> {
        Arc::clone(self.failure.get_or_insert_with(|| {
            Arc::new(Failure { error: Mutex::default(), stream: Arc::clone(&self.stream) })
        }))
    }

    fn on(stream: Arc<Stream>, queue: Arc<Queue>) -> Self {
        Self { stream, waiter: Waiter::new(queue), last_write: 0, failure: None }
    }
}

impl Default for Writer {
    fn default() -> Self {
        Self::on(Arc::default(), Arc::default())
    }
}

impl Clone for Writer {
    fn clone(&self) -> Self {
        Self::on(Arc::clone(&self.stream), Arc::clone(self.queue()))
    }
}

/// Counts a queued write's memory while it lives.
struct Held(Arc<Stream>, usize);

impl Held {
    fn new(stream: &Arc<Stream>, size: usize) -> Self {
        stream.queued_bytes.fetch_add(size, Relaxed);
        Self(Arc::clone(stream), size)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.queued_bytes.fetch_sub(self.1, Release);
    }
}

/// No call may ever follow, so the first such error of a stream also goes to stderr.
impl Drop for Failure {
    fn drop(&mut self) {
        let Some(error) = self.error.lock().take() else { return };
        let report = format!("gpm: a write failed after its handle was dropped: {error}\n");
        // A reader that has left, as `head` does, has lost nothing that it wanted.
        let is_loss = error.kind() != ErrorKind::BrokenPipe;
        self.stream.orphaned.lock().get_or_insert(error);
        if is_loss && !self.stream.has_complained.swap(true, Relaxed) {
            let _ = io::stderr().write_all(report.as_bytes());
        }
    }
}

/// As [`Write::write_all`], for a function.
pub(crate) fn write_all(
    mut bytes: &[u8],
    mut write: impl FnMut(&[u8]) -> io::Result<usize>,
) -> io::Result<()> {
    while !bytes.is_empty() {
        match uninterrupted(|| write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}
