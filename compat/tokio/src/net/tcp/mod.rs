//! The halves of a [`TcpStream`].

pub(super) mod listener;
pub(super) mod socket;
pub(super) mod stream;

use super::TcpStream;
use super::shared::*;

/// Tokio's halves peek through `&mut self`, and its stream through `&self`.
macro_rules! peek {
    ($($mut:tt)?) => {
        /// Waits for data and copies it, leaving it there for the next read. It is cancel-safe.
        #[track_caller]
        pub fn peek(&$($mut)? self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
            located(async move { self.0.peek(buf).await })
        }

        /// Polls for [`peek`](Self::peek).
        pub fn poll_peek(
            &$($mut)? self,
            cx: &mut Context<'_>,
            buf: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<usize>> {
            uninit::poll_read(buf, |spare| self.0.poll_peek_uninit(cx, spare))
        }
    };
}
use peek;

halves!(TcpStream, tcp, std::net::SocketAddr);

impl ReadHalf<'_> {
    peek!(mut);
}

impl OwnedReadHalf {
    peek!(mut);
}
