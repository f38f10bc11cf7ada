//! Tokio's multi-threaded runtime, with default settings.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::{runtime, task, time};

use super::{Joined, LOOPBACK, Runtime, Spawnable, Stream};

pub struct Tokio(runtime::Runtime);

impl Runtime for Tokio {
    type Task<T: Send + 'static> = Joined<task::JoinHandle<T>>;
    type Interval = time::Interval;
    type Listener = TcpListener;
    type Stream = TokioIo<TcpStream>;
    type Udp = UdpSocket;
    type File = TokioIo<File>;

    fn start(procs: usize) -> io::Result<Self> {
        runtime::Builder::new_multi_thread().worker_threads(procs).enable_all().build().map(Self)
    }

    fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.0.block_on(future)
    }

    fn spawn_outside<F: Spawnable>(&self, future: F) -> Self::Task<F::Output> {
        Joined(self.0.spawn(future))
    }

    fn detach_outside(&self, future: impl Spawnable) {
        drop(self.0.spawn(future));
    }

    fn spawn<F: Spawnable>(future: F) -> Self::Task<F::Output> {
        Joined(task::spawn(future))
    }

    fn detach(future: impl Spawnable) {
        drop(task::spawn(future));
    }

    fn spawn_blocking<T: Send + 'static>(
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Self::Task<T> {
        Joined(task::spawn_blocking(job))
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        task::yield_now()
    }

    fn sleep(duration: Duration) -> impl Future + Send {
        time::sleep(duration)
    }

    fn timeout<F: Future + Send>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send {
        time::timeout(limit, future).map(Result::ok)
    }

    fn interval(period: Duration) -> Self::Interval {
        time::interval(period)
    }

    fn tick(interval: &mut Self::Interval) -> impl Future + Send {
        interval.tick()
    }

    async fn listen() -> io::Result<(TcpListener, SocketAddr)> {
        let listener = TcpListener::bind(LOOPBACK).await?;
        let address = listener.local_addr()?;
        Ok((listener, address))
    }

    async fn accept(listener: &TcpListener) -> io::Result<Self::Stream> {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        Ok(TokioIo(stream))
    }

    async fn connect(address: SocketAddr) -> io::Result<Self::Stream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(TokioIo(stream))
    }

    fn udp(socket: std::net::UdpSocket) -> io::Result<UdpSocket> {
        UdpSocket::from_std(socket)
    }

    async fn send(socket: &UdpSocket, buf: &[u8]) -> io::Result<usize> {
        socket.send(buf).await
    }

    async fn recv(socket: &UdpSocket, buf: &mut [u8]) -> io::Result<usize> {
        socket.recv(buf).await
    }

    async fn open(path: &Path) -> io::Result<Self::File> {
        File::open(path).await.map(TokioIo)
    }

    async fn read_file(path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path).await
    }
}

/// A stream that implements Tokio's I/O traits.
pub struct TokioIo<S>(S);

impl<S: AsyncReadExt + AsyncWriteExt + Unpin + Send + 'static> Stream for TokioIo<S> {
    async fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read(buf).await
    }

    async fn read_exact(&mut self, buf: &mut [u8]) -> io::Result<()> {
        self.0.read_exact(buf).await.map(drop)
    }

    async fn write_all(&mut self, buf: &[u8]) -> io::Result<()> {
        self.0.write_all(buf).await
    }
}

impl<S: AsFd> AsFd for TokioIo<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
