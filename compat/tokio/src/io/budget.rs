//! Makes a stream spend gpm's budget.

use super::AsyncBufRead;
use super::wrap::*;
use crate::budget::charge;

/// Traits that charge for calls on the stream in field `0`. `$end` runs flushes and shutdowns.
macro_rules! charged {
    (AsyncRead for $type:ty $(where $generic:ident)?) => {
        impl$(<$generic: AsyncRead + Unpin + ?Sized>)? AsyncRead for $type {
            #[inline]
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                charge(cx, |cx| Pin::new(&mut self.0).poll_read(cx, buf))
            }
        }
    };
    (AsyncBufRead for $type:ty $(where $generic:ident)?) => {
        impl$(<$generic: AsyncBufRead + Unpin + ?Sized>)? AsyncBufRead for $type {
            #[inline]
            fn poll_fill_buf(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<&[u8]>> {
                charge(cx, |cx| Pin::new(&mut self.get_mut().0).poll_fill_buf(cx))
            }

            #[inline]
            fn consume(mut self: Pin<&mut Self>, count: usize) {
                Pin::new(&mut self.0).consume(count);
            }
        }
    };
    (AsyncWrite for $type:ty $(where $generic:ident)?; $end:ident) => {
        impl$(<$generic: AsyncWrite + Unpin + ?Sized>)? AsyncWrite for $type {
            #[inline]
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                charge(cx, |cx| Pin::new(&mut self.0).poll_write(cx, buf))
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                charge(cx, |cx| Pin::new(&mut self.0).poll_write_vectored(cx, bufs))
            }

            fn is_write_vectored(&self) -> bool {
                self.0.is_write_vectored()
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                $end(cx, |cx| Pin::new(&mut self.0).poll_flush(cx))
            }

            fn poll_shutdown(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                $end(cx, |cx| Pin::new(&mut self.0).poll_shutdown(cx))
            }
        }
    };
}
pub(super) use charged;

/// As [`charge`], at no cost.
#[inline]
pub(super) fn waive<T>(
    cx: &mut Context<'_>,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    operation(cx)
}

/// A borrowed stream whose reads and writes spend the budget.
pub(super) struct Charged<'a, S: ?Sized>(pub(super) &'a mut S);

charged!(AsyncRead for Charged<'_, S> where S);
charged!(AsyncBufRead for Charged<'_, S> where S);
charged!(AsyncWrite for Charged<'_, S> where S; waive);
