//! smol: one `Executor`, run by one thread for each P.
//!
//! As with `smol::spawn`, the executor is a static and the `block_on` thread runs no tasks.
//! Unlike the others, smol keeps a thread of its own for the reactor.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use futures::{FutureExt, StreamExt};
use smol::fs::{self, File};
use smol::net::{TcpListener, TcpStream, UdpSocket};
use smol::{Executor, Timer, future};

use super::{FuturesIo, LOOPBACK, Runtime, Spawnable};

static EXECUTOR: Executor<'static> = Executor::new();

pub struct Smol;

impl Runtime for Smol {
    type Task<T: Send + 'static> = smol::Task<T>;
    type Interval = Timer;
    type Listener = TcpListener;
    type Stream = FuturesIo<TcpStream>;
    type Udp = UdpSocket;
    type File = FuturesIo<File>;

    fn start(procs: usize) -> io::Result<Self> {
        for _ in 0..procs {
            thread::Builder::new()
                .spawn(|| smol::block_on(EXECUTOR.run(future::pending::<()>())))?;
        }
        Ok(Self)
    }

    fn block_on<F: Future>(&self, future: F) -> F::Output {
        smol::block_on(future)
    }

    fn spawn_outside<F: Spawnable>(&self, future: F) -> Self::Task<F::Output> {
        Self::spawn(future)
    }

    fn detach_outside(&self, future: impl Spawnable) {
        Self::detach(future);
    }

    fn spawn<F: Spawnable>(future: F) -> Self::Task<F::Output> {
        EXECUTOR.spawn(future)
    }

    fn detach(future: impl Spawnable) {
        EXECUTOR.spawn(future).detach();
    }

    fn spawn_blocking<T: Send + 'static>(
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Self::Task<T> {
        smol::unblock(job)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }

    fn sleep(duration: Duration) -> impl Future + Send {
        Timer::after(duration)
    }

    // smol has no `timeout`; racing a timer is its idiom.
    fn timeout<F: Future + Send>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Option<F::Output>> + Send {
        future::or(future.map(Some), FutureExt::map(Timer::after(limit), |_| None))
    }

    fn interval(period: Duration) -> Timer {
        Timer::interval(period)
    }

    fn tick(interval: &mut Timer) -> impl Future + Send {
        interval.next()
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
        UdpSocket::try_from(socket)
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
