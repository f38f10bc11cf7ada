//! A TCP connection.

use std::net::{Shutdown, SocketAddr};

use crate::net::shared::*;
use crate::net::{ToSocketAddrs, addr};

/// Urgent data stops a read short, so [`Registered::poll_tcp_read`] has to hear of it.
pub(super) const INTEREST: Interest =
    Interest::READABLE.add(Interest::WRITABLE).add(Interest::PRIORITY);

/// A TCP connection. The [module](crate::net) has an example.
///
/// Read and write it through [`AsyncReadExt`](crate::io::AsyncReadExt) and
/// [`AsyncWriteExt`](crate::io::AsyncWriteExt). `close` ends only the writing direction: the peer
/// reads the end of the stream, and can still answer.
pub struct TcpStream {
    pub(super) io: Registered<mio::net::TcpStream>,
}

socket_type!(TcpStream, mio::net::TcpStream, std::net::TcpStream);
reader!(TcpStream);
writer!(TcpStream);

impl TcpStream {
    fn new(stream: mio::net::TcpStream) -> io::Result<Self> {
        // It may still be connecting, so it is not yet taken to be writable.
        Ok(Self { io: register(stream, INTEREST, Ready::EMPTY)? })
    }

    /// Connects to each of the addresses in turn until one answers, or gives the last error.
    ///
    /// It is cancel-safe: the attempt is closed, though the peer may have seen it.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        let connect =
            |addr| async move { Self::established(mio::net::TcpStream::connect(addr)?).await };
        addr::try_each(addr, connect).await
    }

    /// Waits for the outcome of a `connect` call.
    pub(super) async fn established(connecting: mio::net::TcpStream) -> io::Result<Self> {
        let stream = Self::new(connecting)?;
        stream.writable().await?;
        stream.take_error()?.map_or(Ok(stream), Err)
    }

    /// Waits for data and copies it, leaving it there for the next read. It is cancel-safe.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.io(Interest::READABLE, |stream| stream.peek(buf)).await
    }

    /// Polls for what [`peek`](Self::peek) gives. Only the latest caller is woken.
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Direction::Read, |stream| stream.peek(buf))
    }

    readiness!(any);
    custom_io!();
    addresses!(SocketAddr: local, peer);
    options!(nodelay, quickack, linger, ttl);
}

impl AsRef<Self> for TcpStream {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Reader for mio::net::TcpStream {
    #[inline]
    fn poll_read(
        io: &Registered<Self>,
        cx: &mut Context<'_>,
        capacity: usize,
        read: impl FnMut(&Self) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        io.poll_tcp_read(cx, capacity, read)
    }
}

impl Writer for mio::net::TcpStream {
    fn close_write(&self) -> io::Result<()> {
        self.shutdown(Shutdown::Write)
    }
}
