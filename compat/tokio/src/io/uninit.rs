//! Lends the spare room of Tokio's buffers to gpm's `*_uninit` reads, without zeroing it.
//!
//! Each `read` here must be one of those. They write only initialised bytes, and give back the part
//! that they filled.

use std::io;
use std::mem::MaybeUninit;
use std::task::{Poll, ready};

use bytes::BufMut;

use super::ReadBuf;

type Spare = [MaybeUninit<u8>];

/// Reads into `buf`, and gives the count.
#[inline]
pub(crate) fn poll_read(
    buf: &mut ReadBuf<'_>,
    read: impl FnOnce(&mut Spare) -> Poll<io::Result<&mut [u8]>>,
) -> Poll<io::Result<usize>> {
    poll_read_from(buf, |spare| read(spare).map_ok(with_count))
}

/// Reads into `buf`, and passes on what came with the bytes.
#[inline]
pub(crate) fn poll_read_from<T>(
    buf: &mut ReadBuf<'_>,
    read: impl FnOnce(&mut Spare) -> Poll<io::Result<(&mut [u8], T)>>,
) -> Poll<io::Result<T>> {
    // SAFETY: `read` makes no byte uninitialised.
    let spare = unsafe { buf.unfilled_mut() };
    let start = spare.as_ptr();
    let (filled, extra) = ready!(read(spare))?;
    let count = count_from(start, filled);
    // SAFETY: `filled` is the start of the unfilled part, and its type says that it is initialised.
    unsafe { buf.assume_init(count) };
    buf.advance(count);
    Poll::Ready(Ok(extra))
}

/// Reads into `buf`, and gives the count.
pub(crate) fn read_buf(
    buf: &mut impl BufMut,
    read: impl FnOnce(&mut Spare) -> io::Result<&mut [u8]>,
) -> io::Result<usize> {
    read_buf_from(buf, |spare| read(spare).map(with_count)).map(|(count, _)| count)
}

/// Reads into `buf`, and gives the count and what came with the bytes.
pub(crate) fn read_buf_from<T>(
    buf: &mut impl BufMut,
    read: impl FnOnce(&mut Spare) -> io::Result<(&mut [u8], T)>,
) -> io::Result<(usize, T)> {
    // SAFETY: `read` neither reads the chunk nor makes any byte of it uninitialised.
    let spare = unsafe { buf.chunk_mut().as_uninit_slice_mut() };
    let start = spare.as_ptr();
    let (filled, extra) = read(spare)?;
    let count = count_from(start, filled);
    // SAFETY: `filled` is the start of the chunk, and its type says that it is initialised.
    unsafe { buf.advance_mut(count) };
    Ok((count, extra))
}

#[inline]
fn with_count(filled: &mut [u8]) -> (&mut [u8], usize) {
    let count = filled.len();
    (filled, count)
}

#[inline]
fn count_from(start: *const MaybeUninit<u8>, filled: &[u8]) -> usize {
    assert!(filled.is_empty() || filled.as_ptr() == start.cast(), "a read fills from the start");
    filled.len()
}
