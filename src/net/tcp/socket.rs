//! A TCP socket before it connects or listens.

use std::net::SocketAddr;

use socket2::{Domain, Protocol, Socket, Type};

use crate::net::shared::*;
use crate::net::{TcpListener, TcpStream, addr};

/// A TCP socket to set options on before it connects or listens. It has no runtime until then.
///
/// ```
/// # gpm::block_on(async {
/// let socket = gpm::net::TcpSocket::new_v4()?;
/// socket.set_keepalive(true)?;
/// socket.bind(([127, 0, 0, 1], 0).into())?;
/// let listener = socket.listen(1024)?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct TcpSocket(Socket);

own_descriptor!(TcpSocket);

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        Self::new(Domain::IPV4)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        Self::new(Domain::IPV6)
    }

    fn new(domain: Domain) -> io::Result<Self> {
        let socket = Socket::new(domain, Type::STREAM, Some(Protocol::TCP))?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    /// Takes a socket that is not yet connected, such as one that `socket2` made.
    pub fn from_std_stream(stream: std::net::TcpStream) -> Self {
        Self(stream.into())
    }

    /// Gives the socket its local address.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.0.bind(&addr.into())
    }

    /// The address that this socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        addr::from_raw(&self.0.local_addr()?)
    }

    /// Connects to `addr`. It is cancel-safe: the socket is closed, though the peer may have seen
    /// the attempt.
    #[track_caller]
    pub fn connect(self, addr: SocketAddr) -> impl Future<Output = io::Result<TcpStream>> {
        located(async move {
            start_connect(&self.0, &addr.into())?;
            TcpStream::established(mio::net::TcpStream::from_std(self.0.into())).await
        })
    }

    /// Listens, with room for `backlog` connections not yet accepted, up to the system's limit.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog.min(MAX_BACKLOG) as i32)?;
        TcpListener::from_std(self.0.into())
    }

    options!(keepalive, reuse, buffer_sizes, linger, nodelay, traffic_class, device, take_error);
}
