//! Accepting Unix stream connections.

use std::path::Path;

use super::{SocketAddr, stream};
use crate::net::shared::*;
use crate::net::{UnixSocket, UnixStream};
use crate::sys::socket::accept_unix;

/// A Unix socket that accepts connections. Dropping it leaves its file in place.
pub struct UnixListener {
    io: Registered<mio::net::UnixListener>,
}

socket_type!(UnixListener, mio::net::UnixListener, std::os::unix::net::UnixListener);

impl UnixListener {
    fn new(listener: mio::net::UnixListener) -> io::Result<Self> {
        let io = register(listener, Interest::READABLE, Ready::READABLE)?;
        // What a blocking `accept` gives after a shutdown.
        Ok(Self { io: io.failing_once_read_closed(io::ErrorKind::InvalidInput) })
    }

    /// Listens at `path`, which must not exist, with the largest backlog that the system allows.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        socket.listen(MAX_BACKLOG)
    }

    /// As [`bind`](Self::bind), at an address.
    pub fn bind_addr(addr: &SocketAddr) -> io::Result<Self> {
        Self::new(mio::net::UnixListener::bind_addr(&addr.0)?)
    }

    listener!(accept_unix, UnixStream, stream::INTEREST, SocketAddr);
}
