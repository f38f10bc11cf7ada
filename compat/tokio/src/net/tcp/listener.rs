//! Accepting TCP connections.

use crate::net::shared::*;
use crate::net::{TcpStream, ToSocketAddrs};

/// A TCP socket that accepts connections.
pub struct TcpListener(pub(in crate::net) gpm::net::TcpListener);

socket_type!(TcpListener, std::net::TcpListener);

impl TcpListener {
    /// Listens on the first of the addresses that can be bound. It is cancel-safe.
    ///
    /// Port 0 asks for a free port. The backlog is the largest that the system allows.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        gpm::net::TcpListener::bind(addr).await.map(Self)
    }

    listener!(TcpStream, std::net::SocketAddr);
    options!(ttl);
}
