//! Writing to stdout or stderr, in one order for all handles.

use std::io::{self, ErrorKind::WouldBlock, IoSlice, Write};
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll, ready};

use super::os::{self, Room};
use crate::base::sync::Mutex;
use crate::g::budget;
use crate::io::pooled::{self, LARGEST_CALL, Writer, uninterrupted};
use crate::sys::nowait::FileTraits;

/// One of the standard library's two outputs.
pub(super) trait Standard: os::Descriptor + Send + 'static {
    fn new() -> Self;

    /// Keeps `print!` out while it lives.
    fn locked(&self) -> impl Write + os::Descriptor;
}

/// What the process's handles to one output share.
#[derive(Default)]
pub(super) struct Shared {
    writer: Writer,
    /// Held by a write from its look at the queue until it has queued what is left. So the pool has
    /// nothing to write, and cannot hold the standard library's lock, while a task wants that lock.
    turn: Mutex<()>,
    /// Whether a handle has a [`Room`].
    is_watched: AtomicBool,
}

pub(super) struct Output<S: Standard> {
    pub(super) std: S,
    shared: &'static Shared,
    writer: Writer,
    room: Option<Room<S>>,
}

impl<S: Standard> Output<S> {
    pub(super) fn new(shared: &'static Shared) -> Self {
        Self { std: S::new(), shared, writer: shared.writer.clone(), room: None }
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(budget::poll_allowance(cx));
        self.poll_accept(cx, &buf[..buf.len().min(LARGEST_CALL)]).map(pooled::charged)
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.room = None;
        self.writer.poll_flush(cx)
    }

    fn poll_accept(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        // The standard library's lock can only be waited for, not tried.
        let may_block = pooled::may_block();
        ready!(self.writer.poll_ready(cx, !may_block))?;
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let _turn = self.shared.turn.lock();
        let written = match may_block.then(|| self.write_inline(buf)).flatten() {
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

    /// `None` if it is for the pool to make, and `WouldBlock` if a stream is full.
    fn write_inline(&self, buf: &[u8]) -> Option<io::Result<usize>> {
        // Asked anew each time, since the program may redirect it.
        let traits = FileTraits::of(&self.std);
        if traits.answers_writes_at_once() || traits.is_buffered_locally(&self.std, true) {
            self.writer.queue().finish();
            let write = || os::write(&mut self.std.locked(), buf);
            return Some(self.writer.take_error().and_then(|()| uninterrupted(write)));
        }
        if !traits.is_stream() || !self.writer.queue().is_idle() {
            return None;
        }
        // Before the lock, which a `print!` to the full stream may be holding.
        if !os::has_room(&self.std) {
            return Some(Err(WouldBlock.into()));
        }
        let mut locked = self.std.locked();
        locked
            .flush()
            .map_or_else(|e| Some(Err(e)), |()| traits.write(&locked, &[IoSlice::new(buf)], None))
    }
}
