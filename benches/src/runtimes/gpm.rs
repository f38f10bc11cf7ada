//! gpm, with default settings.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use gpm::fs::{self, File};
use gpm::net::{TcpListener, TcpStream, UdpSocket};
use gpm::{runtime, task, time};

use super::{FuturesIo, Joined, LOOPBACK, Runtime, Spawnable};

pub struct Gpm(runtime::Runtime);

impl Runtime for Gpm {
    type Task<T: Send + 'static> = Joined<task::JoinHandle<T>>;
    type Interval = time::Interval;
    type Listener = TcpListener;
    type Stream = FuturesIo<TcpStream>;
    type Udp = UdpSocket;
    type File = FuturesIo<File>;

    fn start(procs: usize) -> io::Result<Self> {
        runtime::Builder::new().procs(procs).build().map(Self)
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
        Ok(FuturesIo(stream))
    }

    async fn connect(address: SocketAddr) -> io::Result<Self::Stream> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(FuturesIo(stream))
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
        File::open(path).await.map(FuturesIo)
    }

    async fn read_file(path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path).await
    }
}
