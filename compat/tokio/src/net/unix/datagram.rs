//! Unix datagrams.

use std::net::Shutdown;
use std::path::Path;

use super::SocketAddr;
use crate::net::shared::*;

/// A Unix datagram socket. Dropping it leaves its file in place.
pub struct UnixDatagram(pub(in crate::net) gpm::net::UnixDatagram);

socket_type!(UnixDatagram, std::os::unix::net::UnixDatagram);

impl UnixDatagram {
    /// A socket at `path`, which must not exist.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        gpm::net::UnixDatagram::bind(path).map(Self)
    }

    /// A socket with no address, which can only send.
    pub fn unbound() -> io::Result<Self> {
        gpm::net::UnixDatagram::unbound().map(Self)
    }

    /// Two unnamed sockets, connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        gpm::net::UnixDatagram::pair().map(|(near, far)| (Self(near), Self(far)))
    }

    datagram!(SocketAddr);

    forward! {
        /// Sends one datagram to the socket at `target`. It is cancel-safe.
        async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize>;
    }

    attempts! {
        blocked_by_shutdown:
        /// As [`send_to`](Self::send_to), but it gives `WouldBlock` rather than wait.
        fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize>;
    }

    forward! {
        /// Polls for [`send_to`](Self::send_to).
        fn poll_send_to<P: AsRef<Path>>(&self, cx: &mut Context<'_>, buf: &[u8], target: P)
            -> Poll<io::Result<usize>>;
        /// Makes the socket at `path` the only peer.
        fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()>;
        /// Ends one direction, or both. A wait past what is queued then gives `NotConnected`.
        fn shutdown(&self, how: Shutdown) -> io::Result<()>;
    }
}
