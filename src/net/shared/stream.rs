//! Reading and writing byte streams: TCP, Unix streams, pipes, and the halves of each.

use mio::event::Source;

use super::{Context, Direction, Poll, Registered, io, uninit};
use crate::sys::socket::Descriptor;

/// What differs between streams that can be read.
pub(in crate::net) trait Reader: Source + Descriptor + Sized {
    /// One read, as those of [`uninit`].
    fn read_uninit<'a>(&self, buf: &mut uninit::Buffer<'a>) -> io::Result<&'a mut [u8]>;

    /// Repeats `read`, of up to `capacity` bytes, until it does not block.
    #[inline]
    fn poll_read(
        io: &Registered<Self>,
        cx: &mut Context<'_>,
        _capacity: usize,
        read: impl FnMut(&Self) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        io.poll_io(cx, Direction::Read, read)
    }
}

/// The reading side of a stream whose source is a [`Reader`].
macro_rules! reader {
    ($type:ty) => {
        impl $type {
            readiness!(read, poll_read_ready);

            /// Reads what has arrived, or gives `WouldBlock`. Zero means the end of the stream.
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.io().try_io(Interest::READABLE, |mut source| io::Read::read(&mut source, buf))
            }

            /// As [`try_read`](Self::try_read), filling each buffer in turn.
            pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                self.io().try_io(Interest::READABLE, |mut source| {
                    io::Read::read_vectored(&mut source, bufs)
                })
            }

            /// As [`try_read`](Self::try_read), giving the part of `buf` that it filled.
            pub fn try_read_uninit<'a>(
                &self,
                mut buf: &'a mut [MaybeUninit<u8>],
            ) -> io::Result<&'a mut [u8]> {
                self.io().try_io(Interest::READABLE, |source| source.read_uninit(&mut buf))
            }

            /// As [`AsyncRead::poll_read`], giving the part of `buf` that it filled.
            #[inline]
            pub fn poll_read_uninit<'a>(
                &self,
                cx: &mut Context<'_>,
                mut buf: &'a mut [MaybeUninit<u8>],
            ) -> Poll<io::Result<&'a mut [u8]>> {
                let mut filled: &mut [u8] = &mut [];
                let polled = Reader::poll_read(self.io(), cx, buf.len(), |source| {
                    filled = source.read_uninit(&mut buf)?;
                    Ok(filled.len())
                });
                polled.map_ok(|_| filled)
            }
        }

        /// A single read is cancel-safe.
        impl AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                Reader::poll_read(self.io(), cx, buf.len(), |mut source| {
                    io::Read::read(&mut source, buf)
                })
            }

            fn poll_read_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &mut [IoSliceMut<'_>],
            ) -> Poll<io::Result<usize>> {
                // The system takes only so many buffers, so a short read proves nothing here.
                self.io().poll_io(cx, Direction::Read, |mut source| {
                    io::Read::read_vectored(&mut source, bufs)
                })
            }
        }
    };
}

/// The writing side of a connected socket.
macro_rules! writer {
    ($type:ty) => {
        impl $type {
            readiness!(write, poll_write_ready);

            /// Writes as much as there is room for, or gives `WouldBlock`.
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.io()
                    .try_io(Interest::WRITABLE, |mut source| io::Write::write(&mut source, buf))
            }

            /// As [`try_write`](Self::try_write), taking from each buffer in turn.
            pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
                self.io().try_io(Interest::WRITABLE, |source| write_vectored(source, bufs))
            }
        }

        /// A single write is cancel-safe. Nothing is buffered, so there is nothing to flush.
        impl AsyncWrite for $type {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.io()
                    .poll_io(cx, Direction::Write, |mut source| io::Write::write(&mut source, buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.io().poll_io(cx, Direction::Write, |source| write_vectored(source, bufs))
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(match self.io().shutdown(std::net::Shutdown::Write) {
                    // The connection has ended already, which is what the caller wants.
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
                    result => result,
                })
            }
        }
    };
}

/// A connected socket, registered for `$interest`.
macro_rules! connection {
    ($type:ident, $mio:ty, $interest:expr, $addr:ty) => {
        reader!($type);
        writer!($type);

        impl $type {
            fn new(stream: $mio) -> io::Result<Self> {
                // It may still be connecting, so it is not yet taken to be writable.
                Ok(Self { io: register(stream, $interest, Ready::EMPTY)? })
            }

            /// Waits for the outcome of a `connect` call.
            pub(super) async fn established(connecting: $mio) -> io::Result<Self> {
                let stream = Self::new(connecting)?;
                stream.writable().await?;
                stream.take_error()?.map_or(Ok(stream), Err)
            }

            readiness!(any);
            custom_io!();
            addresses!($addr: local, peer);
        }
    };
}

pub(in crate::net) use {connection, reader, writer};
