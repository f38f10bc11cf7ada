//! A Unix socket before it connects or listens.

use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::{addr, mode_t};
use crate::net::shared::*;
use crate::net::{UnixDatagram, UnixListener, UnixStream};
use crate::task::coop::consume_budget;

/// A Unix socket to set up before it is used. It has no runtime until then.
pub struct UnixSocket(Socket);

own_descriptor!(UnixSocket);

/// Who may connect to a socket. See [`UnixSocket::set_permissions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions(mode_t);

impl Permissions {
    /// Permissions from bits such as `0o600`.
    pub fn from_mode(mode: mode_t) -> Self {
        Self(mode)
    }

    /// The bits.
    pub fn mode(&self) -> mode_t {
        self.0
    }
}

impl UnixSocket {
    /// A socket for [`listen`](Self::listen) or [`connect`](Self::connect).
    pub fn new_stream() -> io::Result<Self> {
        Self::new(Type::STREAM)
    }

    /// A socket for [`datagram`](Self::datagram).
    pub fn new_datagram() -> io::Result<Self> {
        Self::new(Type::DGRAM)
    }

    fn new(kind: Type) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, kind, None)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    /// Sets the permissions, less the umask, of the file that [`bind`](Self::bind) will make.
    ///
    /// Only Linux can. It is an error once the file exists.
    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        if !cfg!(any(target_os = "linux", target_os = "android")) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        if self.0.local_addr()?.as_pathname().is_some() {
            return Err(io::Error::other("set_permissions cannot be called on a bound socket"));
        }
        Ok(rustix::fs::fchmod(self, rustix::fs::Mode::from_bits_truncate(permissions.0 as _))?)
    }

    /// Makes the socket's file, which must not exist.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.bind(&addr::to_raw(path)?)
    }

    /// Listens, with room for `backlog` connections not yet accepted, up to the system's limit.
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        self.refuse(Type::DGRAM, "listen")?;
        self.0.listen(backlog.min(MAX_BACKLOG) as i32)?;
        UnixListener::from_std(self.0.into())
    }

    /// Connects, as [`UnixStream::connect`] does. It is cancel-safe.
    #[track_caller]
    pub fn connect(self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<UnixStream>> {
        located(async move {
            // It usually fails at once if at all, and a retry loop must still yield.
            consume_budget().await;
            self.refuse(Type::DGRAM, "connect")?;
            start_connect(&self.0, &addr::to_raw(path)?)?;
            UnixStream::established(mio::net::UnixStream::from_std(self.0.into())).await
        })
    }

    /// Registers a datagram socket with the current runtime.
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        self.refuse(Type::STREAM, "datagram")?;
        UnixDatagram::from_std(self.0.into())
    }

    fn refuse(&self, kind: Type, method: &str) -> io::Result<()> {
        if self.0.r#type()? != kind {
            return Ok(());
        }
        let kind = if kind == Type::STREAM { "stream" } else { "datagram" };
        Err(io::Error::other(format!("{method} cannot be called on a {kind} socket")))
    }
}
