//! UDP.

use std::future::ready;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::shared::*;
use super::{ToSocketAddrs, addr};

/// A UDP socket. Share it in an `Arc` to send and receive from many tasks.
///
/// ```
/// use gpm::net::UdpSocket;
///
/// # gpm::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// client.send_to(b"ping", server.local_addr()?).await?;
///
/// let mut buf = [0; 1500];
/// let (count, sender) = server.recv_from(&mut buf).await?;
/// assert_eq!((&buf[..count], sender), (&b"ping"[..], client.local_addr()?));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UdpSocket {
    io: Registered<mio::net::UdpSocket>,
}

socket_type!(UdpSocket, mio::net::UdpSocket, std::net::UdpSocket);

impl UdpSocket {
    fn new(socket: mio::net::UdpSocket) -> io::Result<Self> {
        Ok(Self { io: register(socket, Interest::READABLE | Interest::WRITABLE, Ready::WRITABLE)? })
    }

    /// Binds to the first of the addresses that can be bound. It is cancel-safe.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        Self::new(addr::try_each(addr, |addr| ready(mio::net::UdpSocket::bind(addr))).await?)
    }

    /// Makes the first usable address the socket's only peer. It is cancel-safe.
    ///
    /// Nothing is sent. If the peer later refuses a datagram, the next send or receive says so.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        addr::try_each(addr, |addr| ready(self.io.connect(addr))).await
    }

    /// Sends one datagram to the first of the addresses. It is cancel-safe.
    #[track_caller]
    pub fn send_to<A: ToSocketAddrs>(
        &self,
        buf: &[u8],
        addr: A,
    ) -> impl Future<Output = io::Result<usize>> {
        located(async move {
            let target = addr::first(addr).await?;
            self.io.io(Interest::WRITABLE, |socket| socket.send_to(buf, target)).await
        })
    }

    /// As [`send_to`](Self::send_to), but it gives `WouldBlock` rather than wait.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.io.try_io(Interest::WRITABLE, |socket| socket.send_to(buf, target))
    }

    /// Polls for [`send_to`](Self::send_to). Only the latest caller is woken.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Direction::Write, |socket| socket.send_to(buf, target))
    }

    /// For the Tokio facade: an error wakes only `async` receives and waits for `Interest::ERROR`.
    #[doc(hidden)]
    pub fn keep_errors_apart(&self) {
        self.io.registration().keep_errors_apart();
    }

    /// Datagrams still arrive after a shutdown, so a receive goes on waiting.
    #[inline]
    fn receive<R>(&self, call: impl FnOnce(&mio::net::UdpSocket) -> R) -> R {
        call(&self.io)
    }

    datagram!(SocketAddr, addr::from_raw);

    operation! {
        /// As [`recv`](Self::recv), leaving the datagram queued.
        READABLE Read: peek, try_peek, poll_peek(buf: &mut [u8]) -> usize
            = |socket| socket.peek(buf)
    }

    operation! {
        /// As [`recv_from`](Self::recv_from), leaving the datagram queued.
        READABLE Read: peek_from, try_peek_from,
        poll_peek_from(buf: &mut [u8]) -> (usize, SocketAddr) = |socket| socket.peek_from(buf)
    }

    operation! {
        /// As [`peek_from`](Self::peek_from), giving the part of `buf` that it filled.
        READABLE Read: peek_from_uninit, try_peek_from_uninit,
        poll_peek_from_uninit<'a>(buf: &'a mut [MaybeUninit<u8>]) -> (&'a mut [u8], SocketAddr)
            = |socket| socket.try_io(|| uninit::peek_from(socket, &mut buf, addr::from_raw))
    }

    operation! {
        /// Waits for a datagram and tells its sender, leaving it queued.
        READABLE Read: peek_sender, try_peek_sender, poll_peek_sender() -> SocketAddr
            = |socket| addr::from_raw(&socket.try_io(|| SockRef::from(socket).peek_sender())?)
    }

    /// Joins an IPv4 group on the interface with that address. Unspecified lets the system choose.
    pub fn join_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io.join_multicast_v4(&multiaddr, &interface)
    }

    /// Leaves an IPv4 group.
    pub fn leave_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.io.leave_multicast_v4(&multiaddr, &interface)
    }

    /// Joins an IPv6 group on the interface with that index. Zero lets the system choose.
    pub fn join_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.io.join_multicast_v6(multiaddr, interface)
    }

    /// Leaves an IPv6 group.
    pub fn leave_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.io.leave_multicast_v6(multiaddr, interface)
    }

    options!(
        "SO_BROADCAST",
        "whether datagrams may be sent to a broadcast address",
        broadcast = broadcast,
        set_broadcast = set_broadcast,
        bool
    );
    options!(
        "IP_MULTICAST_LOOP",
        "whether this host gets the socket's IPv4 multicasts",
        multicast_loop_v4 = multicast_loop_v4,
        set_multicast_loop_v4 = set_multicast_loop_v4,
        bool
    );
    options!(
        "IPV6_MULTICAST_LOOP",
        "whether this host gets the socket's IPv6 multicasts",
        multicast_loop_v6 = multicast_loop_v6,
        set_multicast_loop_v6 = set_multicast_loop_v6,
        bool
    );
    options!(
        "IP_MULTICAST_TTL",
        "how many hops an IPv4 multicast may make",
        multicast_ttl_v4 = multicast_ttl_v4,
        set_multicast_ttl_v4 = set_multicast_ttl_v4,
        u32
    );
    options!(ttl, traffic_class, device);
}
