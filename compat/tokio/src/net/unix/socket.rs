//! A Unix socket before it connects or listens.

use std::path::Path;

use super::Permissions;
use crate::net::shared::*;
use crate::net::{UnixDatagram, UnixListener, UnixStream};

/// A Unix socket to set up before it is used.
pub struct UnixSocket(gpm::net::UnixSocket);

own_descriptor!(UnixSocket);

impl UnixSocket {
    /// A socket for [`listen`](Self::listen) or [`connect`](Self::connect).
    pub fn new_stream() -> io::Result<Self> {
        gpm::net::UnixSocket::new_stream().map(Self)
    }

    /// A socket for [`datagram`](Self::datagram).
    pub fn new_datagram() -> io::Result<Self> {
        gpm::net::UnixSocket::new_datagram().map(Self)
    }

    forward! {
        /// Sets the permissions, less the umask, of the file that [`bind`](Self::bind) will make.
        fn set_permissions(&self, permissions: Permissions) -> io::Result<()>;
        /// Makes the socket's file, which must not exist.
        fn bind(&self, path: impl AsRef<Path>) -> io::Result<()>;
    }

    /// Listens, with room for `backlog` connections not yet accepted, up to the system's limit.
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        self.0.listen(backlog).map(UnixListener)
    }

    /// Connects to the listener at `path`. It is cancel-safe.
    #[track_caller]
    pub fn connect(self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<UnixStream>> {
        located(async move { self.0.connect(path).await.map(UnixStream) })
    }

    /// Registers a datagram socket with the current runtime.
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        self.0.datagram().map(UnixDatagram)
    }
}
