//! A TCP socket before it connects or listens.

use std::net::SocketAddr;

use crate::net::shared::*;
use crate::net::{TcpListener, TcpStream};

/// A TCP socket to set options on before it connects or listens.
pub struct TcpSocket(gpm::net::TcpSocket);

own_descriptor!(TcpSocket);

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        gpm::net::TcpSocket::new_v4().map(Self)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        gpm::net::TcpSocket::new_v6().map(Self)
    }

    /// Takes a socket that is not yet connected, such as one that `socket2` made.
    pub fn from_std_stream(stream: std::net::TcpStream) -> Self {
        Self(gpm::net::TcpSocket::from_std_stream(stream))
    }

    forward! {
        /// Gives the socket its local address.
        fn bind(&self, addr: SocketAddr) -> io::Result<()>;
    }

    /// Connects to `addr`. It is cancel-safe.
    #[track_caller]
    pub fn connect(self, addr: SocketAddr) -> impl Future<Output = io::Result<TcpStream>> {
        located(async move { self.0.connect(addr).await.map(TcpStream) })
    }

    /// Listens, with room for `backlog` connections not yet accepted, up to the system's limit.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog).map(TcpListener)
    }

    addresses!(SocketAddr: local);
    options!(linger, nodelay, traffic_class, device, take_error);
    options!("SO_KEEPALIVE": keepalive, set_keepalive, bool);
    options!("SO_REUSEADDR": reuseaddr, set_reuseaddr, bool);
    options!(#[cfg(unix)] "SO_REUSEPORT": reuseport, set_reuseport, bool);
    options!("SO_SNDBUF": send_buffer_size, set_send_buffer_size, u32);
    options!("SO_RCVBUF": recv_buffer_size, set_recv_buffer_size, u32);
}
