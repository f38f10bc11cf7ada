//! Linux: the calls on sockets for which mio's or the standard library's fall short.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::SocketAddr;

use mio::net::{UnixDatagram, UnixListener, UnixStream};
use socket2::SockRef;

/// The standard library calls `writev`, with which a peer that has gone raises `SIGPIPE`.
pub(crate) fn write_vectored(stream: &impl AsFd, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    let bufs = &bufs[..bufs.len().min(libc::UIO_MAXIOV as usize)];
    SockRef::from(stream).send_vectored_with_flags(bufs, libc::MSG_NOSIGNAL)
}

/// mio calls a peer with an abstract name unnamed, and fails on one whose path has 108 bytes.
pub(crate) fn accept_unix(listener: &UnixListener) -> io::Result<(UnixStream, SocketAddr)> {
    let (stream, _) = SockRef::from(listener).accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?;
    let stream = UnixStream::from_std(stream.into());
    // Only the standard library's own calls can make every one of its addresses.
    let peer = stream.peer_addr()?;
    Ok((stream, peer))
}

/// Whether the datagrams that no receiver has taken yet leave no room for another.
#[allow(unsafe_code)]
pub(crate) fn is_send_buffer_full(socket: &UnixDatagram) -> io::Result<bool> {
    let mut used: libc::c_int = 0;
    // SAFETY: on a socket this request is `SIOCOUTQ`, which writes one `int`.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut used) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(used as usize >= SockRef::from(socket).send_buffer_size()?)
}
