//! Accepting TCP connections.

use std::net::SocketAddr;

use crate::net::shared::*;
use crate::net::{TcpSocket, TcpStream, ToSocketAddrs, addr, tcp};

/// A TCP socket that accepts connections. The [module](crate::net) has an example.
pub struct TcpListener {
    io: Registered<mio::net::TcpListener>,
}

socket_type!(TcpListener, mio::net::TcpListener, std::net::TcpListener);

impl TcpListener {
    fn new(listener: mio::net::TcpListener) -> io::Result<Self> {
        Ok(Self { io: register(listener, Interest::READABLE, Ready::READABLE)? })
    }

    /// Listens on the first of the addresses that can be bound. It is cancel-safe.
    ///
    /// Port 0 asks for a free port. The backlog is the largest that the system allows, and on Unix
    /// `SO_REUSEADDR` is set. For other settings use a [`TcpSocket`].
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        addr::try_each(addr, |addr| std::future::ready(Self::bind_one(addr))).await
    }

    fn bind_one(addr: SocketAddr) -> io::Result<Self> {
        let socket = if addr.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows it would let the socket take an address that is in use.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(addr)?;
        socket.listen(MAX_BACKLOG)
    }

    listener!(mio::net::TcpListener::accept, TcpStream, tcp::stream::INTEREST, SocketAddr);
    options!(ttl);
}
