//! Copying between streams, yielding even if both are always ready.

use std::io;

use real_tokio::io as real;

use super::budget::Charged;
use super::{AsyncBufRead, AsyncRead, AsyncWrite};

/// Copies all of `reader` to `writer`, flushes, and gives the count.
///
/// It is not cancel-safe: bytes that were read but not yet written are lost.
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    real::copy(&mut Charged(reader), writer).await
}

/// As [`copy`], straight from the reader's own buffer. If it is cancelled only the count is lost.
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    real::copy_buf(&mut Charged(reader), writer).await
}

/// Copies in both directions, and gives the counts from `a` and from `b`.
///
/// When one stream ends, the other is shut down for writing. It is not cancel-safe.
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    real::copy_bidirectional(&mut Charged(a), &mut Charged(b)).await
}

/// As [`copy_bidirectional`], with buffers of these sizes.
///
/// # Panics
///
/// If either size is zero.
pub async fn copy_bidirectional_with_sizes<A, B>(
    a: &mut A,
    b: &mut B,
    a_to_b_buf_size: usize,
    b_to_a_buf_size: usize,
) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    let (mut a, mut b) = (Charged(a), Charged(b));
    real::copy_bidirectional_with_sizes(&mut a, &mut b, a_to_b_buf_size, b_to_a_buf_size).await
}
