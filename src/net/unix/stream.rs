//! A Unix stream connection.

use std::os::fd::AsFd;
use std::path::Path;

use super::{SocketAddr, UCred};
use crate::net::UnixSocket;
use crate::net::shared::*;
use crate::task::coop::consume_budget;

pub(super) const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// A connection between two Unix sockets. `close` ends only the writing direction.
///
/// ```
/// use gpm::io::{AsyncReadExt, AsyncWriteExt};
///
/// # gpm::block_on(async {
/// let (mut near, mut far) = gpm::net::UnixStream::pair()?;
/// near.write_all(b"hello").await?;
/// near.close().await?;
///
/// let mut text = String::new();
/// far.read_to_string(&mut text).await?;
/// assert_eq!(text, "hello");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixStream {
    pub(super) io: Registered<mio::net::UnixStream>,
}

socket_type!(UnixStream, mio::net::UnixStream, std::os::unix::net::UnixStream);
connection!(UnixStream, mio::net::UnixStream, INTEREST, SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`. It is cancel-safe.
    ///
    /// If the listener's backlog is full, Linux gives `WouldBlock`: no event would tell of room.
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        located(async move {
            // As in `UnixSocket::connect`, which the descriptor limit would keep this from reaching.
            consume_budget().await;
            UnixSocket::new_stream()?.connect(path).await
        })
    }

    /// As [`connect`](Self::connect), to an address. It is cancel-safe.
    #[track_caller]
    pub fn connect_addr(addr: &SocketAddr) -> impl Future<Output = io::Result<Self>> {
        located(async move {
            consume_budget().await;
            Self::established(mio::net::UnixStream::connect_addr(&addr.0)?).await
        })
    }

    /// Two unnamed streams, connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = mio::net::UnixStream::pair()?;
        let new = |end| register(end, INTEREST, Ready::WRITABLE).map(|io| Self { io });
        Ok((new(near)?, new(far)?))
    }

    /// The credentials of the process at the other end.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        UCred::of_peer(self.as_fd())
    }
}

impl Reader for mio::net::UnixStream {
    #[inline]
    fn read_uninit<'a>(&self, buf: &mut uninit::Buffer<'a>) -> io::Result<&'a mut [u8]> {
        self.try_io(|| uninit::recv(self, buf))
    }
}
