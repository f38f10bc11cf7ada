//! UDP.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use super::ToSocketAddrs;
use super::shared::*;

/// A UDP socket. Share it in an `Arc` to send and receive from many tasks.
pub struct UdpSocket(gpm::net::UdpSocket);

socket_type!(UdpSocket, std::net::UdpSocket, Self::new);

impl UdpSocket {
    fn new(native: gpm::net::UdpSocket) -> Self {
        native.keep_errors_apart();
        Self(native)
    }

    /// Binds to the first of the addresses that can be bound. It is cancel-safe.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<Self> {
        gpm::net::UdpSocket::bind(addr).await.map(Self::new)
    }

    datagram!(SocketAddr);

    forward! {
        /// Makes the first usable address the socket's only peer. It is cancel-safe.
        async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()>;
        /// Sends one datagram to the first of the addresses. It is cancel-safe.
        async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize>;
        /// As [`recv`](Self::recv), leaving the datagram queued. It is cancel-safe.
        async fn peek(&self, buf: &mut [u8]) -> io::Result<usize>;
        /// As [`recv_from`](Self::recv_from), leaving the datagram queued. It is cancel-safe.
        async fn peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)>;
        /// Waits for a datagram and tells its sender, leaving it queued. It is cancel-safe.
        async fn peek_sender(&self) -> io::Result<SocketAddr>;
    }

    attempts! {
        blocked_by_shutdown:
        /// As [`send_to`](Self::send_to), but it gives `WouldBlock` rather than wait.
        fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize>;
        /// As [`peek`](Self::peek), but it gives `WouldBlock` rather than wait.
        fn try_peek(&self, buf: &mut [u8]) -> io::Result<usize>;
        /// As [`peek_from`](Self::peek_from), but it gives `WouldBlock` rather than wait.
        fn try_peek_from(&self, buf: &mut [u8]) -> io::Result<(usize, SocketAddr)>;
        /// As [`peek_sender`](Self::peek_sender), but it gives `WouldBlock` rather than wait.
        fn try_peek_sender(&self) -> io::Result<SocketAddr>;
    }

    forward! {
        /// Polls for [`send_to`](Self::send_to).
        fn poll_send_to(&self, cx: &mut Context<'_>, buf: &[u8], target: SocketAddr)
            -> Poll<io::Result<usize>>;
        /// Polls for [`peek_sender`](Self::peek_sender).
        fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>>;
    }

    /// Polls for [`peek`](Self::peek).
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.poll_peek_from(cx, buf).map_ok(drop)
    }

    /// Polls for [`peek_from`](Self::peek_from).
    pub fn poll_peek_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<SocketAddr>> {
        uninit::poll_read_from(buf, |spare| self.0.poll_peek_from_uninit(cx, spare))
    }

    forward! {
        /// Joins an IPv4 group on the interface with that address.
        fn join_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()>;
        /// Leaves an IPv4 group.
        fn leave_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()>;
        /// Joins an IPv6 group on the interface with that index.
        fn join_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()>;
        /// Leaves an IPv6 group.
        fn leave_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()>;
    }

    options!(ttl, traffic_class, device);
    options!("SO_BROADCAST": broadcast, set_broadcast, bool);
    options!("IP_MULTICAST_LOOP": multicast_loop_v4, set_multicast_loop_v4, bool);
    options!("IPV6_MULTICAST_LOOP": multicast_loop_v6, set_multicast_loop_v6, bool);
    options!("IP_MULTICAST_TTL": multicast_ttl_v4, set_multicast_ttl_v4, u32);
}
