//! Streams for hyper.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use gpm::io::{AsyncRead, AsyncWrite};
use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};
use pin_project_lite::pin_project;

/// The most that [`FuturesIo`] zeroes for one read, which is a full TLS record. hyper's buffer can
/// be 25 times that, and it forgets between reads which part has been zeroed.
const MAX_ZEROED: usize = 16 * 1024;

pin_project! {
    /// A gpm `TcpStream` or `UnixStream`, as hyper's connection.
    ///
    /// It reads straight into hyper's buffer, without zeroing that first.
    #[derive(Debug)]
    pub struct GpmIo<S> {
        #[pin]
        stream: S,
    }
}

pin_project! {
    /// Turns a [`futures::io`](gpm::io) stream into hyper's kind, or the reverse.
    ///
    /// Use it to give hyper a TLS stream, or to use an [`Upgraded`](hyper::upgrade::Upgraded)
    /// connection. It has to zero hyper's buffer before a read; for a bare socket use [`GpmIo`].
    #[derive(Debug)]
    pub struct FuturesIo<S> {
        #[pin]
        stream: S,
    }
}

/// All that the two wrappers share, which is everything but reading.
macro_rules! wrapper {
    ($name:ident) => {
        impl<S> $name<S> {
            /// Wraps `stream`.
            pub fn new(stream: S) -> Self {
                Self { stream }
            }

            /// Borrows the stream.
            pub fn inner(&self) -> &S {
                &self.stream
            }

            /// Borrows the stream mutably.
            pub fn inner_mut(&mut self) -> &mut S {
                &mut self.stream
            }

            /// Gives the stream back.
            pub fn into_inner(self) -> S {
                self.stream
            }
        }

        impl<S: AsyncWrite> Write for $name<S> {
            forward_writes!();

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.project().stream.poll_close(cx)
            }

            // `AsyncWrite` cannot be asked. Sockets and TLS streams are vectored, and any other
            // stream writes one slice a call, which is still right.
            fn is_write_vectored(&self) -> bool {
                true
            }
        }
    };
}

/// The methods that hyper's trait and that of `futures` spell alike.
macro_rules! forward_writes {
    () => {
        fn poll_write(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            buf: &[u8],
        ) -> Poll<io::Result<usize>> {
            self.project().stream.poll_write(cx, buf)
        }

        fn poll_write_vectored(
            self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bufs: &[IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            self.project().stream.poll_write_vectored(cx, bufs)
        }

        fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.project().stream.poll_flush(cx)
        }
    };
}

macro_rules! read_uninit {
    ($socket:ty) => {
        impl Read for GpmIo<$socket> {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                mut buf: ReadBufCursor<'_>,
            ) -> Poll<io::Result<()>> {
                // SAFETY: the socket only ever writes initialised bytes to it.
                let unfilled = unsafe { buf.as_mut() };
                let count = ready!(self.stream.poll_read_uninit(cx, unfilled))?.len();
                // SAFETY: the socket gave back the part that it filled, which starts at the cursor.
                unsafe { buf.advance(count) };
                Poll::Ready(Ok(()))
            }
        }
    };
}

wrapper!(GpmIo);
wrapper!(FuturesIo);
read_uninit!(gpm::net::TcpStream);
#[cfg(unix)]
read_uninit!(gpm::net::UnixStream);

impl<S: AsyncRead> Read for FuturesIo<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buf.remaining().min(MAX_ZEROED);
        let count = ready!(self.project().stream.poll_read(cx, buf.initialize_unfilled_to(room)))?;
        assert!(count <= room, "a stream claimed to read {count} bytes into room for {room}");
        // SAFETY: `room` bytes were zeroed above, and `count` is no more than that.
        unsafe { buf.advance(count) };
        Poll::Ready(Ok(()))
    }
}

impl<S: Read> AsyncRead for FuturesIo<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buf = ReadBuf::new(buf);
        self.project().stream.poll_read(cx, buf.unfilled()).map_ok(|()| buf.filled().len())
    }
}

impl<S: Write> AsyncWrite for FuturesIo<S> {
    forward_writes!();

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.project().stream.poll_shutdown(cx)
    }
}
