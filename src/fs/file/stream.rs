//! Reading, writing and seeking at the cursor.

use std::io::{self, IoSlice, SeekFrom, Write};
use std::mem::{self, MaybeUninit};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures::io::{AsyncRead, AsyncSeek, AsyncWrite};

use super::{Cursor, Descriptor, File};
use crate::fs::run;
use crate::g::budget;
use crate::io::pooled::{Loan, poll_job};
use crate::runtime::Handle;
use crate::task::spawn_blocking;

/// What a buffer is made of. Both functions give the part that they filled.
trait Byte: Sized {
    /// Takes `buf` only on success.
    fn read_inline<'a>(
        file: &Descriptor,
        buf: &mut &'a mut [Self],
    ) -> Option<io::Result<&'a mut [u8]>>;

    fn copy<'a>(bytes: &[u8], buf: &'a mut [Self]) -> &'a mut [u8];
}

impl Byte for u8 {
    fn read_inline<'a>(
        file: &Descriptor,
        buf: &mut &'a mut [Self],
    ) -> Option<io::Result<&'a mut [u8]>> {
        Some(file.nowait.read(file.std(), buf, None)?.map(|count| &mut mem::take(buf)[..count]))
    }

    fn copy<'a>(bytes: &[u8], buf: &'a mut [Self]) -> &'a mut [u8] {
        let filled = &mut buf[..bytes.len()];
        filled.copy_from_slice(bytes);
        filled
    }
}

impl Byte for MaybeUninit<u8> {
    fn read_inline<'a>(
        file: &Descriptor,
        buf: &mut &'a mut [Self],
    ) -> Option<io::Result<&'a mut [u8]>> {
        file.nowait.read_uninit(file.std(), buf)
    }

    fn copy<'a>(bytes: &[u8], buf: &'a mut [Self]) -> &'a mut [u8] {
        buf[..bytes.len()].write_copy_of_slice(bytes)
    }
}

impl File {
    /// As [`AsyncRead::poll_read`], giving the part of `buf` that it filled.
    pub fn poll_read_uninit<'a>(
        &mut self,
        cx: &mut Context<'_>,
        buf: &'a mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<&'a mut [u8]>> {
        self.poll_read_into(cx, buf)
    }

    fn poll_read_into<'a, B: Byte>(
        &mut self,
        cx: &mut Context<'_>,
        buf: &'a mut [B],
    ) -> Poll<io::Result<&'a mut [u8]>> {
        let wanted = buf.len().min(self.max_buf_size);
        let mut buf = &mut buf[..wanted];
        if wanted == 0 {
            return Poll::Ready(Ok(&mut []));
        }
        ready!(budget::poll_allowance(cx));
        if !self.is_two_way() {
            ready!(self.poll_writes(cx));
        }
        if self.may_have_outcome {
            // Another call may have undone it since.
            self.may_have_outcome = ready!(self.poll_turn(cx))?.has_outcome();
        }
        if self.may_go_inline()
            && let Some(result) = B::read_inline(&self.file, &mut buf)
        {
            run::spend(result.as_ref().map_or(0, |filled| filled.len()));
            return Poll::Ready(result);
        }
        loop {
            let mut cursor = ready!(self.poll_turn(cx))?;
            if let Some(result) = cursor.take_read(wanted) {
                let result = result.map(|bytes| B::copy(bytes, buf));
                self.may_have_outcome = cursor.has_outcome();
                run::spend(result.as_ref().map_or(0, |filled| filled.len()));
                return Poll::Ready(result);
            }
            self.may_have_outcome = true;
            // A FIFO may never answer.
            self.job = Some(Handle::current().spawn_abandonable(move || cursor.read(wanted)));
        }
    }

    fn may_go_inline(&self) -> bool {
        !self.may_have_outcome && self.writer.is_idle() && !self.file.shares_cursor.load(Relaxed)
    }

    /// Waits for cancelled writes and other changes. Their errors belong to no other call.
    fn poll_writes(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        *self.is_write_abandoned.get_mut() = true;
        let _ = ready!(self.writer.poll_flush(cx));
        self.changes.poll_wait(cx)
    }

    /// Waits for the read or seek in progress, and borrows the cursor.
    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Loan<Cursor>>> {
        self.find_outlet();
        ready!(poll_job(&mut self.job, cx))?.transpose()?;
        self.cursor.poll_borrow(cx).map(Ok)
    }

    fn write_inline(&self, bufs: &[IoSlice<'_>]) -> Option<io::Result<usize>> {
        let length = bufs.iter().fold(0, |length, buf| buf.len().saturating_add(length));
        // The kernel sees only so many buffers, and they may all be empty.
        let fits = length <= self.max_buf_size && !bufs.first()?.is_empty();
        (fits && self.may_go_inline()).then(|| self.file.nowait.write(self.std(), bufs, None))?
    }

    fn poll_write_pooled(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.find_outlet();
        let Self { file, cursor, writer, outlet, max_buf_size: limit, .. } = self;
        let Some(Some(outlet)) = outlet.get_mut() else {
            return writer.poll_write_vectored(cx, cursor, bufs, *limit, Cursor::write);
        };
        let file = Arc::clone(file);
        writer
            .poll_write_vectored(cx, outlet, bufs, *limit, move |(), bytes| file.std().write(bytes))
    }
}

/// A single read is cancel-safe.
impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_read_into(cx, buf).map_ok(|filled| filled.len())
    }
}

/// A seek is cancel-safe.
impl AsyncSeek for File {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pos: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        ready!(self.poll_writes(cx));
        loop {
            let mut cursor = ready!(self.poll_turn(cx))?;
            if let Some(result) = cursor.take_seek(pos) {
                self.may_have_outcome = cursor.has_outcome();
                return Poll::Ready(result);
            }
            self.may_have_outcome = true;
            self.job = Some(spawn_blocking(move || cursor.seek(pos)));
        }
    }
}

/// A cancelled write [may still land](File#cancel-safety). Closing only flushes.
impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let buf = &buf[..buf.len().min(self.max_buf_size)];
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        ready!(budget::poll_allowance(cx));
        if *this.is_write_abandoned.get_mut() {
            ready!(this.poll_writes(cx));
            *this.is_write_abandoned.get_mut() = false;
        }
        ready!(this.changes.poll_wait(cx));
        if this.may_have_moved() {
            this.job = None;
            this.may_have_outcome = ready!(this.cursor.poll_borrow(cx)).has_outcome();
        }
        if let Some(result) = this.write_inline(bufs) {
            return Poll::Ready(run::charged(result));
        }
        this.poll_write_pooled(cx, bufs)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        *self.is_write_abandoned.get_mut() = true;
        ready!(self.changes.poll_wait(cx));
        self.writer.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
