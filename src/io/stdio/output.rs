//! Writing to stdout or stderr, in one order for all handles.

use std::io::{self, ErrorKind::WouldBlock, IoSlice, Write};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};

use super::os::{self, Room};
use crate::base::sync::{Mutex, MutexGuard};
use crate::g::budget;
use crate::io::pooled::{self, LARGEST_CALL, Writer, uninterrupted};
use crate::sys::nowait::FileTraits;

/// One of the standard library's two outputs.
pub(super) trait Standard: os::Descriptor + Send + 'static {
    const IS_BUFFERED: bool;

    fn new() -> Self;

    /// Keeps `print!` out while it lives.
    fn locked(&self) -> impl Write + os::Descriptor;
}

/// The most threads that block for one output's turn. Without a limit, a thread that keeps the
/// standard library's lock would soon have every thread that the runtime may start wait for it.
const MOST_BLOCKED: usize = 16;

/// What the process's handles to one output share.
#[derive(Default)]
pub(super) struct Shared {
    writer: Writer,
    /// Held by an inline write until it has queued what is left. So the pool has nothing to write,
    /// and cannot be stuck with the standard library's lock, while that write wants the lock.
    turn: Mutex<()>,
    /// The threads that have the turn or wait for it. Relaxed: it guards no data.
    blocked: AtomicUsize,
    /// Whether a handle has a [`Room`].
    is_watched: AtomicBool,
}

struct Turn<'a> {
    _guard: MutexGuard<'a, ()>,
    blocked: &'a AtomicUsize,
}

impl Shared {
    fn take_turn(&self) -> Option<Turn<'_>> {
        let one_more = |blocked| (blocked < MOST_BLOCKED).then_some(blocked + 1);
        self.blocked.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        Some(Turn { _guard: self.turn.lock(), blocked: &self.blocked })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.blocked.fetch_sub(1, Relaxed);
    }
}

pub(super) struct Output<S: Standard> {
    pub(super) std: S,
    shared: &'static Shared,
    writer: Writer,
    room: Option<Room<S>>,
    has_written_since_flush: bool,
}

impl<S: Standard> Output<S> {
    pub(super) fn new(shared: &'static Shared) -> Self {
        let writer = shared.writer.clone();
        Self { std: S::new(), shared, writer, room: None, has_written_since_flush: false }
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(budget::poll_allowance(cx));
        let written = ready!(self.poll_accept(cx, &buf[..buf.len().min(LARGEST_CALL)]));
        self.has_written_since_flush |= written.is_ok();
        Poll::Ready(pooled::charged(written))
    }

    /// After a write it also flushes what `print!` has buffered since, as Tokio's does.
    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.room = None;
        if mem::take(&mut self.has_written_since_flush) && S::IS_BUFFERED {
            let turn = pooled::may_block().then(|| self.shared.take_turn()).flatten();
            match turn.and_then(|_turn| self.write_inline(&[])) {
                Some(Err(error)) if error.kind() != WouldBlock => return Poll::Ready(Err(error)),
                Some(Ok(_)) => {}
                // If the runtime has shut down, the end of `main` flushes it.
                _ => drop(
                    self.writer.submit(None, || os::write(&mut S::new().locked(), &[]).map(drop)),
                ),
            }
        }
        self.writer.queue().serve_here();
        self.writer.poll_flush(cx)
    }

    fn poll_accept(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        // The standard library's lock can only be waited for, not tried.
        let may_block = pooled::may_block();
        let turn = loop {
            self.writer.queue().serve_here();
            ready!(self.writer.poll_ready(cx, !may_block))?;
            if buf.is_empty() {
                return Poll::Ready(Ok(0));
            }
            match may_block.then(|| self.shared.take_turn()) {
                // The pool waits for the lock in this thread's place.
                Some(None) => self.writer.queue().submit(None, || drop(S::new().locked()))?,
                turn => break turn.flatten(),
            };
        };
        let written = match turn.as_ref().and_then(|_| self.write_inline(buf)) {
            Some(Err(error)) if error.kind() == WouldBlock => {
                // One handle waits for room. A crowd would all be woken for each page that is read,
                // so the others write behind, once each.
                self.room =
                    self.room.take().or_else(|| Room::watch(S::new(), &self.shared.is_watched));
                if self.room.as_ref().is_some_and(|room| room.poll(cx).is_pending()) {
                    return Poll::Pending;
                }
                Ok(0)
            }
            attempt => attempt.unwrap_or(Ok(0)),
        };
        self.room = None;
        let write = |bytes: &[u8]| {
            let std = S::new();
            let mut locked = std.locked();
            pooled::write_all(bytes, |rest| os::write(&mut locked, rest))
        };
        Poll::Ready(self.writer.write_behind(&[IoSlice::new(buf)], written?, None, write))
    }

    /// Flushes the standard library's buffer, and writes `buf`. `None` if that is for the pool to
    /// do, and `WouldBlock` if a stream is full.
    fn write_inline(&self, buf: &[u8]) -> Option<io::Result<usize>> {
        // Asked anew each time, since the program may redirect it.
        let traits = FileTraits::of(&self.std);
        if traits.answers_writes_at_once() || traits.is_buffered_locally(&self.std, true) {
            self.writer.queue().finish();
            let write = || os::write(&mut self.std.locked(), buf);
            return Some(self.writer.take_error().and_then(|()| uninterrupted(write)));
        }
        if !traits.is_stream() || self.writer.is_behind() {
            return None;
        }
        // Before the lock, which a `print!` to the full stream may be holding.
        if !os::has_room(&self.std) {
            return Some(Err(WouldBlock.into()));
        }
        let mut locked = self.std.locked();
        match locked.flush() {
            Ok(()) if !buf.is_empty() => traits.write(&locked, &[IoSlice::new(buf)], None),
            flushed => Some(flushed.map(|()| 0)),
        }
    }
}
