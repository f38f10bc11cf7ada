//! A Unix stream connection.

use std::path::Path;

use super::{SocketAddr, UCred};
use crate::net::shared::*;

/// A connection between two Unix sockets. `shutdown` ends only the writing direction.
// The halves cast references to it.
#[repr(transparent)]
pub struct UnixStream(pub(in crate::net) gpm::net::UnixStream);

socket_type!(UnixStream, std::os::unix::net::UnixStream);
connection!(UnixStream, SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`. It is cancel-safe.
    #[track_caller]
    pub fn connect<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        located(async move { gpm::net::UnixStream::connect(path).await.map(Self) })
    }

    /// As [`connect`](Self::connect), to an address. It is cancel-safe.
    #[track_caller]
    pub fn connect_addr(addr: &SocketAddr) -> impl Future<Output = io::Result<Self>> {
        located(async move { gpm::net::UnixStream::connect_addr(addr).await.map(Self) })
    }

    /// Two unnamed streams, connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        gpm::net::UnixStream::pair().map(|(near, far)| (Self(near), Self(far)))
    }

    forward! {
        /// The credentials of the process at the other end.
        fn peer_cred(&self) -> io::Result<UCred>;
    }
}
