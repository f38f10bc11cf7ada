//! Every kind of source behind one trait, so that a scenario is written once and run for each.

use crate::common::*;
use gpm::net::unix::pipe;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};

pub type AsyncFd = gpm::io::unix::AsyncFd<File>;
pub type Pipe = pipe::Receiver;

/// Each call makes one item arrive: a byte, a datagram or a connection. Dropping it hangs up.
pub type Peer = Box<dyn FnMut() + Send>;

pub trait Kind: AsFd + Send + Sync + Sized + 'static {
    fn open() -> (Self, Peer);

    /// Waits for one item.
    fn next_item(&self) -> impl Future<Output = io::Result<()>> + Send;
}

/// Any kind but a listener.
pub trait Readable: Kind {
    fn read_ready(&self) -> impl Future<Output = io::Result<Ready>> + Send;

    fn try_reading(&self, operation: impl FnOnce() -> io::Result<usize>) -> io::Result<usize>;
}

/// Makes each generic function a module of tests, one for each kind.
macro_rules! for_kinds {
    (all: $($test:ident),+ $(,)?) => {
        for_kinds!([tcp: TcpStream, unix: UnixStream, pipe: Pipe, udp: UdpSocket,
            unix_datagram: UnixDatagram, async_fd: AsyncFd, tcp_listener: TcpListener,
            unix_listener: UnixListener]: $($test),+);
    };
    (readable: $($test:ident),+ $(,)?) => {
        for_kinds!([tcp: TcpStream, unix: UnixStream, pipe: Pipe, udp: UdpSocket,
            unix_datagram: UnixDatagram, async_fd: AsyncFd]: $($test),+);
    };
    ($kinds:tt: $($test:ident),+ $(,)?) => {
        $(for_kinds!($test for $kinds);)+
    };
    ($test:ident for [$($name:ident: $kind:ty),+]) => {
        mod $test {
            use super::*;
            $(
                #[test]
                fn $name() {
                    $test::<$kind>();
                }
            )+
        }
    };
}

fn writes_to(peer: impl Into<OwnedFd>) -> Peer {
    let mut peer = File::from(peer.into());
    Box::new(move || peer.write_all(b"x").unwrap())
}

macro_rules! kind {
    ($kind:ty, $open:expr, |$this:ident| $take:expr) => {
        impl Kind for $kind {
            fn open() -> (Self, Peer) {
                $open
            }

            async fn next_item(&self) -> io::Result<()> {
                let $this = self;
                $take.await.map(drop)
            }
        }
    };
    ($kind:ty, $open:expr, |$this:ident| $take:expr, $try_io:expr) => {
        kind!(
            $kind,
            {
                let (this, peer) = $open;
                (this, writes_to(peer))
            },
            |$this| $take
        );

        impl Readable for $kind {
            async fn read_ready(&self) -> io::Result<Ready> {
                self.ready(Interest::READABLE).await
            }

            fn try_reading(&self, read: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
                $try_io(self, read)
            }
        }
    };
}

macro_rules! read_byte {
    ($this:ident) => {
        poll_fn(|cx| $this.poll_read_uninit(cx, &mut [MaybeUninit::uninit()]).map_ok(drop))
    };
}

macro_rules! try_io {
    () => {
        |this: &Self, read| this.try_io(Interest::READABLE, read)
    };
}

kind!(TcpStream, tcp_with_peer(), |this| read_byte!(this), try_io!());
kind!(UnixStream, unix_with_peer(), |this| read_byte!(this), try_io!());
kind!(Pipe, pipe_with_peer(), |this| read_byte!(this), Pipe::try_io);
kind!(UdpSocket, udp_with_peer(), |this| this.recv(&mut [0]), try_io!());
kind!(UnixDatagram, datagram_with_peer(), |this| this.recv(&mut [0]), try_io!());

kind!(TcpListener, tcp_listener(), |this| this.accept());
kind!(UnixListener, unix_listener(), |this| this.accept());

kind!(AsyncFd, async_fd(), |this| this.async_io(Interest::READABLE, |mut fd| fd.read(&mut [0])));

impl Readable for AsyncFd {
    async fn read_ready(&self) -> io::Result<Ready> {
        Ok(self.readable().await?.ready())
    }

    fn try_reading(&self, read: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
        let mut guard = self.readable().now_or_never().ok_or(ErrorKind::WouldBlock)??;
        guard.try_io(|_| read()).map_err(|_| ErrorKind::WouldBlock)?
    }
}

fn pipe_with_peer() -> (Pipe, io::PipeWriter) {
    let (reader, writer) = io::pipe().unwrap();
    (Pipe::from_owned_fd(reader.into()).unwrap(), writer)
}

fn udp_with_peer() -> (UdpSocket, std::net::UdpSocket) {
    let [socket, peer] = [(); 2].map(|()| std::net::UdpSocket::bind(ANY_PORT).unwrap());
    peer.connect(socket.local_addr().unwrap()).unwrap();
    (UdpSocket::from_std(socket).unwrap(), peer)
}

fn datagram_with_peer() -> (UnixDatagram, std::os::unix::net::UnixDatagram) {
    let (socket, peer) = std::os::unix::net::UnixDatagram::pair().unwrap();
    (UnixDatagram::from_std(socket).unwrap(), peer)
}

fn async_fd() -> (AsyncFd, Peer) {
    let (reader, writer) = pipe_with_peer();
    (AsyncFd::new(reader.into_nonblocking_fd().unwrap().into()).unwrap(), writes_to(writer))
}

fn tcp_listener() -> (TcpListener, Peer) {
    let listener = TcpListener::bind(ANY_PORT).now_or_never().unwrap().unwrap();
    let addr = listener.local_addr().unwrap();
    (listener, Box::new(move || drop(std::net::TcpStream::connect(addr).unwrap())))
}

fn unix_listener() -> (UnixListener, Peer) {
    let listener = UnixListener::bind(abstract_path()).unwrap();
    let addr = listener.local_addr().unwrap().into();
    let connect = move || drop(std::os::unix::net::UnixStream::connect_addr(&addr).unwrap());
    (listener, Box::new(connect))
}
