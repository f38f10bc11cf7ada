//! What a workload needs from a runtime.
//!
//! Every call is resolved at compile time and nothing is boxed, so a generic workload costs what
//! the same program written for one runtime would.

mod channel;
mod gpm;
mod smol;
mod tokio;

use std::fmt::Debug;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use self::{channel::Channel, gpm::Gpm, smol::Smol, tokio::Tokio};

/// A future that can be spawned.
pub trait Spawnable: Future<Output: Send + 'static> + Send + 'static {}

impl<F: Future<Output: Send + 'static> + Send + 'static> Spawnable for F {}

/// Functions without `self` are for use in a task or in the `block_on` future.
pub trait Runtime: Sized + 'static {
    /// A join handle. It must be awaited: dropping it means different things to each runtime.
    type Task<T: Send + 'static>: Future<Output = T> + Send + 'static;
    type Interval: Send + 'static;
    type Listener: Send + Sync + 'static;
    type Stream: Stream + AsFd;
    type Udp: Send + Sync + 'static;
    type File: Stream;

    fn start(procs: usize) -> io::Result<Self>;
    fn block_on<F: Future>(&self, future: F) -> F::Output;
    fn spawn_outside<F: Spawnable>(&self, future: F) -> Self::Task<F::Output>;
    fn detach_outside(&self, future: impl Spawnable);

    fn spawn<F: Spawnable>(future: F) -> Self::Task<F::Output>;
    fn detach(future: impl Spawnable);
    fn spawn_blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static)
    -> Self::Task<T>;
    fn yield_now() -> impl Future<Output = ()> + Send;

    fn sleep(duration: Duration) -> impl Future + Send;
    fn timeout<F: Future + Send>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send;
    fn interval(period: Duration) -> Self::Interval;
    fn tick(interval: &mut Self::Interval) -> impl Future + Send;

    /// Listens on a free loopback port.
    fn listen() -> impl Future<Output = io::Result<(Self::Listener, SocketAddr)>> + Send;
    /// Accepts a connection, with Nagle's algorithm off as in Go.
    fn accept(listener: &Self::Listener) -> impl Future<Output = io::Result<Self::Stream>> + Send;
    /// Connects, with Nagle's algorithm off as in Go.
    fn connect(address: SocketAddr) -> impl Future<Output = io::Result<Self::Stream>> + Send;

    /// Takes over a socket that is connected and does not block.
    fn udp(socket: std::net::UdpSocket) -> io::Result<Self::Udp>;
    fn send(socket: &Self::Udp, buf: &[u8]) -> impl Future<Output = io::Result<usize>> + Send;
    fn recv(socket: &Self::Udp, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> + Send;

    fn open(path: &Path) -> impl Future<Output = io::Result<Self::File>> + Send;
    fn read_file(path: &Path) -> impl Future<Output = io::Result<Vec<u8>>> + Send;

    /// Runs `root` as a spawned task and waits for it.
    fn run<F: Spawnable>(&self, root: F) -> F::Output {
        self.block_on(self.spawn_outside(root))
    }
}

/// A byte stream, used through the I/O traits native to its runtime.
pub trait Stream: Send + 'static {
    fn read(&mut self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> + Send;
    fn read_exact(&mut self, buf: &mut [u8]) -> impl Future<Output = io::Result<()>> + Send;
    fn write_all(&mut self, buf: &[u8]) -> impl Future<Output = io::Result<()>> + Send;
}

/// A stream that implements the `futures::io` traits.
pub struct FuturesIo<S>(S);

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for FuturesIo<S> {
    async fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read(buf).await
    }

    async fn read_exact(&mut self, buf: &mut [u8]) -> io::Result<()> {
        self.0.read_exact(buf).await
    }

    async fn write_all(&mut self, buf: &[u8]) -> io::Result<()> {
        self.0.write_all(buf).await
    }
}

impl<S: AsFd> AsFd for FuturesIo<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A join handle whose `Result` is unwrapped.
pub struct Joined<H>(H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Joined<H> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let joined = Pin::new(&mut self.0).poll(cx);
        joined.map(|result| result.expect("a task failed"))
    }
}

const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
