//! Unix datagrams.

use std::io::ErrorKind::WouldBlock;
use std::net::Shutdown;
use std::path::Path;

use socket2::SockAddr;

use super::{SocketAddr, addr};
use crate::g::budget;
use crate::net::UnixSocket;
use crate::net::shared::*;
use crate::sys::socket::is_send_buffer_full;
use crate::task::coop::consume_budget;

/// A Unix datagram socket. Dropping it leaves its file in place.
///
/// ```
/// # gpm::block_on(async {
/// let (near, far) = gpm::net::UnixDatagram::pair()?;
/// near.send(b"ping").await?;
/// assert_eq!(far.recv(&mut [0; 16]).await?, 4);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixDatagram {
    io: Registered<mio::net::UnixDatagram>,
}

socket_type!(UnixDatagram, mio::net::UnixDatagram, std::os::unix::net::UnixDatagram);

impl UnixDatagram {
    fn new(socket: mio::net::UnixDatagram) -> io::Result<Self> {
        let io = register(socket, Interest::READABLE | Interest::WRITABLE, Ready::WRITABLE)?;
        Ok(Self { io })
    }

    /// A socket at `path`, which must not exist.
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        let socket = UnixSocket::new_datagram()?;
        socket.bind(path)?;
        socket.datagram()
    }

    /// A socket with no address, which can only send.
    pub fn unbound() -> io::Result<Self> {
        Self::new(mio::net::UnixDatagram::unbound()?)
    }

    /// Two unnamed sockets, connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = mio::net::UnixDatagram::pair()?;
        Ok((Self::new(near)?, Self::new(far)?))
    }

    /// Makes the socket at `path` the only peer.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        SockRef::from(self).connect(&addr::to_raw(path)?)
    }

    /// Sends one datagram to the socket at `target`, once that has room. It is cancel-safe.
    #[track_caller]
    pub fn send_to<P: AsRef<Path>>(
        &self,
        buf: &[u8],
        target: P,
    ) -> impl Future<Output = io::Result<usize>> {
        located(async move {
            loop {
                consume_budget().await;
                self.io.registration().netpoll().check_open()?;
                let target = addr::to_raw(&target)?;
                match self.send_now(buf, &target) {
                    Err(error) if error.kind() == WouldBlock => {}
                    result => return result,
                }
                // If a sandbox refuses to say, waiting for readiness is right but may be busy.
                if is_send_buffer_full(&self.io).unwrap_or(true) {
                    self.writable().await?;
                } else {
                    // Without a probe the next try merely comes sooner.
                    let _ = self.wait_for_room(&target).await;
                }
            }
        })
    }

    /// Linux stops calling a socket writable once receivers hold a quarter of its buffer, though it
    /// takes more. So that one stuck receiver cannot hold up the rest, readiness is not believed.
    fn send_now(&self, buf: &[u8], target: &SockAddr) -> io::Result<usize> {
        match self.io.try_io(Interest::WRITABLE, send(buf, target)) {
            Err(error) if error.kind() == WouldBlock => send(buf, target)(&self.io),
            result => result,
        }
    }

    /// Linux reports a full receiver only to the sockets connected to it. Any other sender is told
    /// that it is writable after each failed try, and would spin. So a connected probe waits.
    async fn wait_for_room(&self, target: &SockAddr) -> io::Result<()> {
        let probe = mio::net::UnixDatagram::unbound()?;
        SockRef::from(&probe).connect(target)?;
        let netpoll = self.io.registration().netpoll().clone();
        let probe = Registered::new(netpoll, probe, Interest::WRITABLE, Ready::EMPTY)?;
        probe.ready(Interest::WRITABLE).await.map(drop)
    }

    /// As [`send_to`](Self::send_to), but it gives `WouldBlock` rather than wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        self.send_now(buf, &addr::to_raw(target)?)
    }

    /// Polls for [`send_to`](Self::send_to). Only the latest caller is woken.
    ///
    /// While `target` is full, Linux wakes the caller over and over. `send_to` sleeps instead.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        let target = addr::to_raw(target)?;
        let send = send(buf, &target);
        match self.io.poll_io(cx, Direction::Write, &send) {
            // As in `send_now`.
            Poll::Pending => budget::charge(cx, |_| match send(&self.io) {
                Err(error) if error.kind() == WouldBlock => Poll::Pending,
                result => Poll::Ready(result),
            }),
            ready => ready,
        }
    }

    /// Ends one direction, or both. A receive past what is queued then gives `NotConnected`.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.io.shutdown(how)
    }

    #[inline]
    fn receive<R>(
        &self,
        call: impl FnOnce(&mio::net::UnixDatagram) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.failing_once_read_closed(io::ErrorKind::NotConnected, || call(&self.io))
    }

    datagram!(SocketAddr, addr::from_raw);
}

fn send(buf: &[u8], target: &SockAddr) -> impl Fn(&mio::net::UnixDatagram) -> io::Result<usize> {
    |socket| socket.try_io(|| SockRef::from(socket).send_to(buf, target))
}
