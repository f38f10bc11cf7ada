//! Accepting Unix stream connections.

use std::path::Path;

use super::SocketAddr;
use crate::net::UnixStream;
use crate::net::shared::*;

/// A Unix socket that accepts connections. Dropping it leaves its file in place.
pub struct UnixListener(pub(in crate::net) gpm::net::UnixListener);

socket_type!(UnixListener, std::os::unix::net::UnixListener);

impl UnixListener {
    /// Listens at `path`, which must not exist.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        gpm::net::UnixListener::bind(path).map(Self)
    }

    /// As [`bind`](Self::bind), at an address.
    #[track_caller]
    pub fn bind_addr(addr: &SocketAddr) -> io::Result<Self> {
        gpm::net::UnixListener::bind_addr(addr).map(Self)
    }

    listener!(UnixStream, SocketAddr);
}
