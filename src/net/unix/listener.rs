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
        Ok(Self { io: register(listener, Interest::READABLE, Ready::READABLE)? })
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

    listener!(accept, UnixStream, stream::INTEREST, SocketAddr);
}

fn accept(
    listener: &Registered<mio::net::UnixListener>,
) -> io::Result<(mio::net::UnixStream, std::os::unix::net::SocketAddr)> {
    // What a blocking `accept` gives after a shutdown.
    listener.failing_once_read_closed(io::ErrorKind::InvalidInput, || accept_unix(listener))
}
