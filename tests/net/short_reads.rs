//! A short read drops readiness only where the stream is provably drained.
//!
//! In each test all the events come before the first read, so none is left to cover for a mistake.

use crate::common::*;
use gpm::io::{AsyncRead, IoSliceMut};
use gpm::net::unix::pipe;
use std::net::Shutdown;

async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut buf = [0; 64];
    let count = stream.read(&mut buf).await?;
    Ok(buf[..count].to_vec())
}

#[test]
fn a_short_tcp_read_saves_the_call_that_would_block() {
    run(1, async || {
        let (mut stream, mut peer) = tcp_with_peer();
        peer.write_all(b"abc").unwrap();
        stream.readable().await.unwrap();
        flush_events();
        assert_eq!(read(&mut stream).await.unwrap(), b"abc");
        assert!(stream.readable().now_or_never().is_none());

        peer.write_all(b"def").unwrap();
        assert_eq!(read(&mut stream).await.unwrap(), b"def");
    });
}

#[test]
fn a_full_an_empty_or_a_peeking_read_keeps_readiness() {
    run(1, async || {
        let (mut stream, mut peer) = tcp_with_peer();
        peer.write_all(b"abcdef").unwrap();
        assert_eq!(stream.peek(&mut [0; 64]).await.unwrap(), 6);
        flush_events();
        assert_eq!(stream.read(&mut []).await.unwrap(), 0);
        assert_eq!(stream.read(&mut [0; 3]).await.unwrap(), 3);
        assert_eq!(read(&mut stream).await.unwrap(), b"def");
    });
}

#[test]
fn a_read_into_more_buffers_than_the_system_takes_keeps_readiness() {
    run(1, async || {
        let (mut stream, mut peer) = tcp_with_peer();
        peer.write_all(&[7; 1500]).unwrap();
        stream.readable().await.unwrap();
        flush_events();
        let mut bytes = [0; 2000];
        let mut bufs: Vec<_> = bytes.chunks_mut(1).map(IoSliceMut::new).collect();
        let count = stream.read_vectored(&mut bufs).await.unwrap();
        stream.read_exact(&mut bytes[count..1500]).await.unwrap();
    });
}

async fn stream_with_urgent_data() -> (TcpStream, std::net::TcpStream) {
    let (stream, mut peer) = tcp_with_peer();
    peer.write_all(b"abc").unwrap();
    SockRef::from(&peer).send_out_of_band(b"!").unwrap();
    peer.write_all(b"def").unwrap();
    assert!(stream.ready(Interest::PRIORITY).await.unwrap().is_priority());
    flush_events();
    (stream, peer)
}

#[test]
fn data_behind_urgent_data_is_read() {
    run(1, async || {
        let (mut stream, _peer) = stream_with_urgent_data().await;
        assert_eq!(read(&mut stream).await.unwrap(), b"abc");
        assert_eq!(read(&mut stream).await.unwrap(), b"def");
    });
}

#[test]
fn data_behind_urgent_data_is_read_after_the_urgent_byte_was_taken() {
    run(1, async || {
        let (mut stream, _peer) = stream_with_urgent_data().await;
        let take_urgent = || {
            let taken = SockRef::from(&stream).recv_out_of_band(&mut [MaybeUninit::uninit()]);
            // The kernel says EINVAL when there is none.
            taken.map_err(|_| ErrorKind::WouldBlock.into())
        };
        assert_eq!(stream.try_io(Interest::PRIORITY, take_urgent).unwrap(), 1);
        assert_eq!(kind_of(stream.try_io(Interest::PRIORITY, take_urgent)), ErrorKind::WouldBlock);

        assert_eq!(read(&mut stream).await.unwrap(), b"abc");
        assert_eq!(read(&mut stream).await.unwrap(), b"def");
    });
}

async fn wait_for_hang_up(mut ready: impl AsyncFnMut() -> io::Result<Ready>) {
    while !ready().await.unwrap().is_read_closed() {
        flush_events();
    }
    flush_events();
}

macro_rules! end_behind_data {
    ($name:ident, $open:expr, $end:expr, $expected:expr) => {
        #[test]
        fn $name() {
            run(1, async || {
                let (mut stream, mut peer) = $open;
                peer.write_all(b"abc").unwrap();
                let _rest = $end(peer);
                wait_for_hang_up(async || stream.ready(Interest::READABLE).await).await;
                assert_eq!(read(&mut stream).await.unwrap(), b"abc");
                assert_eq!(read(&mut stream).await.map_err(|error| error.kind()), $expected);
            });
        }
    };
}

fn half_close<S: std::os::fd::AsFd>(peer: S) -> S {
    SockRef::from(&peer).shutdown(Shutdown::Write).unwrap();
    peer
}

fn pipe_with_peer() -> (pipe::Receiver, std::fs::File) {
    let (sender, receiver) = pipe::pipe().unwrap();
    (receiver, sender.into_blocking_fd().unwrap().into())
}

end_behind_data!(a_fin_behind_tcp_data_is_read, tcp_with_peer(), half_close, Ok(vec![]));
end_behind_data!(the_end_behind_unix_data_is_read, unix_with_peer(), half_close, Ok(vec![]));
end_behind_data!(the_end_behind_pipe_data_is_read, pipe_with_peer(), drop, Ok(vec![]));
end_behind_data!(
    a_reset_behind_tcp_data_is_read,
    tcp_with_peer(),
    reset,
    Err(ErrorKind::ConnectionReset)
);

#[test]
fn a_unix_stream_that_stops_at_a_passed_descriptor_is_read_on() {
    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
    use std::os::fd::AsFd;

    run(1, async || {
        let (mut stream, mut peer) = unix_with_peer();
        let (passed, _) = io::pipe().unwrap();
        let passed = [passed.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(&passed)));
        let data = [io::IoSlice::new(b"abc")];
        rustix::net::sendmsg(&peer, &data, &mut control, SendFlags::empty()).unwrap();
        peer.write_all(b"def").unwrap();
        flush_events();
        assert_eq!(read(&mut stream).await.unwrap(), b"abc");
        assert_eq!(read(&mut stream).await.unwrap(), b"def");
    });
}

#[test]
fn a_pipe_that_stops_at_each_packet_is_read_on() {
    run(1, async || {
        let (reader, writer) = rustix::pipe::pipe_with(
            rustix::pipe::PipeFlags::DIRECT | rustix::pipe::PipeFlags::CLOEXEC,
        )
        .unwrap();
        let mut receiver = pipe::Receiver::from_owned_fd(reader).unwrap();
        for packet in [b"abc", b"def"] {
            rustix::io::write(&writer, packet).unwrap();
        }
        flush_events();
        assert_eq!(read(&mut receiver).await.unwrap(), b"abc");
        assert_eq!(read(&mut receiver).await.unwrap(), b"def");
    });
}
