//! Where sockets and pipes behave as Tokio's, and not as gpm's own.

#![cfg(target_os = "linux")]

use std::io::{ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::task::{Context, Waker};
use std::time::Duration;

use gpm::runtime::Builder;
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, ReadBuf};
use tokio::net::{TcpSocket, UdpSocket, UnixDatagram, UnixStream, unix::pipe};

fn run<R>(test: impl Future<Output = R>) -> R {
    let runtime = Builder::current_thread().build().unwrap();
    runtime.block_on(gpm::time::timeout(Duration::from_secs(20), test)).expect("it hung")
}

/// A socket whose datagrams are refused, and the one that holds the port.
fn refused_udp() -> (std::net::UdpSocket, std::net::UdpSocket) {
    let [socket, peer] = [(); 2].map(|()| std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    peer.connect(peer.local_addr().unwrap()).unwrap();
    socket.connect(peer.local_addr().unwrap()).unwrap();
    socket.set_nonblocking(true).unwrap();
    (socket, peer)
}

#[test]
fn an_error_is_left_to_whoever_waits_for_errors() {
    run(async {
        let mut cx = Context::from_waker(Waker::noop());
        let (socket, _peer) = refused_udp();
        let socket = UdpSocket::from_std(socket).unwrap();
        socket.send(b"x").await.unwrap();
        socket.ready(Interest::ERROR).await.unwrap();
        assert!(socket.poll_recv_ready(&mut cx).is_pending());
        assert!(socket.poll_recv(&mut cx, &mut ReadBuf::new(&mut [0])).is_pending());
        assert_eq!(socket.try_recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(socket.take_error().unwrap().unwrap().kind(), ErrorKind::ConnectionRefused);

        // SAFETY: the socket owns its descriptor, and is not replaced.
        let fd = unsafe { AsyncFd::register(socket.into_std().unwrap()) }.unwrap();
        fd.get_ref().send(b"x").unwrap();
        fd.ready(Interest::ERROR).await.unwrap().retain_ready();
        assert!(fd.poll_read_ready(&mut cx).is_pending());
    });
}

#[test]
fn an_error_ends_each_async_receive() {
    run(async {
        let (mut array, mut vec) = ([0], Vec::new());
        for form in 0..5 {
            let (socket, _peer) = refused_udp();
            let socket = UdpSocket::from_std(socket).unwrap();
            socket.send(b"x").await.unwrap();
            let received = match form {
                0 => socket.recv(&mut array).await.map(drop),
                1 => socket.recv_from(&mut array).await.map(drop),
                2 => socket.peek_sender().await.map(drop),
                3 => socket.recv_buf(&mut vec).await.map(drop),
                _ => socket.recv_buf_from(&mut vec).await.map(drop),
            };
            assert_eq!(received.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        }
    });
}

#[test]
fn draining_a_datagram_socket_that_is_shut_down_ends_with_would_block() {
    run(async {
        let (socket, peer) = UnixDatagram::pair().unwrap();
        peer.send(b"queued").await.unwrap();
        socket.shutdown(Shutdown::Read).unwrap();
        assert!(socket.ready(Interest::READABLE).await.unwrap().is_read_closed());
        assert_eq!(socket.try_recv(&mut [0; 8]).unwrap(), 6);
        assert_eq!(socket.try_recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(socket.try_recv_buf(&mut vec![]).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(socket.recv_buf(&mut vec![]).await.unwrap_err().kind(), ErrorKind::NotConnected);
    });
}

#[test]
fn draining_a_stream_whose_runtime_has_gone_ends_with_would_block() {
    let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    far.write_all(b"queued").unwrap();
    let stream = run(async { UnixStream::from_std(near).unwrap() });
    assert_eq!(stream.try_read(&mut [0; 8]).unwrap(), 6);
    assert_eq!(stream.try_read(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(stream.try_read_buf(&mut vec![]).unwrap_err().kind(), ErrorKind::WouldBlock);
    run(stream.readable()).unwrap_err();
}

#[test]
fn an_unchecked_pipe_keeps_the_flags_that_it_shares() {
    fn flags(fd: &impl AsRawFd) -> String {
        let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", fd.as_raw_fd()));
        info.unwrap().lines().find(|line| line.starts_with("flags")).unwrap().to_owned()
    }

    run(async {
        let (reader, writer) = std::io::pipe().unwrap();
        let before = [flags(&reader), flags(&writer)];
        let receiver = pipe::Receiver::from_owned_fd_unchecked(reader.into()).unwrap();
        let file = std::os::fd::OwnedFd::from(writer).into();
        let sender = pipe::Sender::from_file_unchecked(file).unwrap();
        assert_eq!([flags(&receiver), flags(&sender)], before);
        sender.writable().await.unwrap();
    });
}

#[test]
#[allow(deprecated)]
fn a_linger_time_is_rounded_down() {
    let socket = TcpSocket::new_v4().unwrap();
    for (millis, seconds) in [(1, 0), (1500, 1)] {
        socket.set_linger(Some(Duration::from_millis(millis))).unwrap();
        assert_eq!(socket.linger().unwrap(), Some(Duration::from_secs(seconds)));
    }
}
