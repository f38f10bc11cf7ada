//! The halves of a [`TcpStream`].

pub(super) mod listener;
pub(super) mod socket;
pub(super) mod stream;

use super::TcpStream;
use super::shared::*;

macro_rules! peek {
    () => {
        operation! {
            /// Waits for data and copies it, leaving it there for the next read.
            READABLE Read: peek, try_peek, poll_peek(buf: &mut [u8]) -> usize
                = |stream| stream.peek(buf)
        }

        operation! {
            /// As [`peek`](Self::peek), giving the part of `buf` that it filled.
            READABLE Read: peek_uninit, try_peek_uninit,
            poll_peek_uninit<'a>(buf: &'a mut [MaybeUninit<u8>]) -> &'a mut [u8]
                = |stream| stream.try_io(|| uninit::peek(stream, &mut buf))
        }
    };
}
use peek;

halves!(TcpStream, mio::net::TcpStream, std::net::SocketAddr);

impl ReadHalf<'_> {
    peek!();
}

impl OwnedReadHalf {
    peek!();
}
