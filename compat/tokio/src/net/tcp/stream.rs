//! A TCP connection.

use super::peek;
use crate::net::ToSocketAddrs;
use crate::net::shared::*;

/// A TCP connection. `shutdown` ends only the writing direction.
// The halves cast references to it.
#[repr(transparent)]
pub struct TcpStream(pub(in crate::net) gpm::net::TcpStream);

socket_type!(TcpStream, std::net::TcpStream);
connection!(TcpStream, std::net::SocketAddr);

impl TcpStream {
    /// Connects to each of the addresses in turn until one answers. It is cancel-safe.
    #[track_caller]
    pub fn connect<A: ToSocketAddrs>(addr: A) -> impl Future<Output = io::Result<Self>> {
        located(async move { gpm::net::TcpStream::connect(addr).await.map(Self) })
    }

    peek!();
    options!(nodelay, linger, ttl);
    options!(#[cfg(any(target_os = "linux", target_os = "android"))]
        "TCP_QUICKACK": quickack, set_quickack, bool);
}
