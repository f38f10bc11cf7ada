//! The address of a Unix socket.

#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net;
use std::path::Path;
use std::{fmt, io};

use socket2::SockAddr;

/// The address of a Unix socket: a path, an abstract name, or nothing.
#[derive(Clone)]
pub struct SocketAddr(pub(super) net::SocketAddr);

impl SocketAddr {
    /// Whether the socket is not bound.
    pub fn is_unnamed(&self) -> bool {
        self.0.is_unnamed()
    }

    /// The path, if the address is one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// The name in the abstract namespace, without its leading zero, if the address is one.
    #[cfg(target_os = "linux")]
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.0.as_abstract_name()
    }
}

pub(super) fn from_raw(addr: &SockAddr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = addr.as_abstract_namespace() {
        return net::SocketAddr::from_abstract_name(name).map(SocketAddr);
    }
    // The standard library cannot make the address of a path that leaves no room for a closing
    // zero. Failing would lose the datagram, so its sender gets the empty path, which is unnamed.
    let named = addr.as_pathname().and_then(|path| net::SocketAddr::from_pathname(path).ok());
    named.map_or_else(|| net::SocketAddr::from_pathname(""), Ok).map(SocketAddr)
}

pub(super) fn to_raw(path: impl AsRef<Path>) -> io::Result<SockAddr> {
    let bytes = path.as_ref().as_os_str().as_bytes();
    // The kernel would stop at the zero, and use another path than the one asked for.
    if bytes.contains(&0) && bytes[0] != 0 {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path has a zero byte in it"));
    }
    SockAddr::unix(path)
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(addr: net::SocketAddr) -> Self {
        Self(addr)
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(addr: SocketAddr) -> Self {
        addr.0
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
