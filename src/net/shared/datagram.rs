//! Sending and receiving datagrams, over UDP or a Unix socket.

/// The methods of a datagram socket whose addresses are `$addr`, made from raw ones by `$convert`.
/// Its type has a method `receive`, which makes each receiving call.
macro_rules! datagram {
    ($addr:ty, $convert:path) => {
        operation! {
            /// Sends one datagram to the connected peer.
            WRITABLE Write: send, try_send, poll_send(buf: &[u8]) -> usize
                = |socket| socket.send(buf)
        }

        operation! {
            /// Receives one datagram. What does not fit in `buf` is lost.
            READABLE Read: recv, try_recv, poll_recv(buf: &mut [u8]) -> usize
                = |socket| socket.recv(buf), through Self::receive
        }

        operation! {
            /// Receives one datagram, with its sender. What does not fit in `buf` is lost.
            READABLE Read: recv_from, try_recv_from,
            poll_recv_from(buf: &mut [u8]) -> (usize, $addr)
                = |socket| socket.recv_from(buf).map(|(count, sender)| (count, sender.into())),
                through Self::receive
        }

        operation! {
            /// As [`recv`](Self::recv), giving the part of `buf` that it filled.
            READABLE Read: recv_uninit, try_recv_uninit,
            poll_recv_uninit<'a>(buf: &'a mut [MaybeUninit<u8>]) -> &'a mut [u8]
                = |socket| socket.try_io(|| uninit::recv(socket, &mut buf)), through Self::receive
        }

        operation! {
            /// As [`recv_from`](Self::recv_from), giving the part of `buf` that it filled.
            READABLE Read: recv_from_uninit, try_recv_from_uninit,
            poll_recv_from_uninit<'a>(buf: &'a mut [MaybeUninit<u8>]) -> (&'a mut [u8], $addr)
                = |socket| socket.try_io(|| uninit::recv_from(socket, &mut buf, $convert)),
                through Self::receive
        }

        readiness!(any);
        readiness!(read, poll_recv_ready);
        readiness!(write, poll_send_ready);
        custom_io!();
        addresses!($addr: local, peer);
    };
}

pub(in crate::net) use datagram;
