//! Other systems: mio's calls on sockets serve as they are.

use std::io::{self, IoSlice, Write};

#[cfg(unix)]
use mio::net::{UnixDatagram, UnixListener, UnixStream};

pub(crate) fn write_vectored(mut stream: impl Write, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    stream.write_vectored(bufs)
}

#[cfg(unix)]
pub(crate) fn accept_unix(
    listener: &UnixListener,
) -> io::Result<(UnixStream, std::os::unix::net::SocketAddr)> {
    listener.accept()
}

/// Here it is taken to be the only reason for which a send would block.
#[cfg(unix)]
pub(crate) fn is_send_buffer_full(_socket: &UnixDatagram) -> io::Result<bool> {
    Ok(true)
}
