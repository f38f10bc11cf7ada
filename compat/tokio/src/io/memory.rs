//! Streams that need no system call.

use real_tokio::io as real;

use super::budget::{charged, waive};
use super::wrap::*;
use super::{AsyncBufRead, AsyncSeek, ReadHalf, SeekFrom, WriteHalf};
use crate::budget::charge;

debug!(DuplexStream, SimplexStream, Empty, Repeat, Sink);

/// One end of a [`duplex`] pipe. Dropping it ends the other's input and fails its writes.
pub struct DuplexStream(real::DuplexStream);

charged!(AsyncRead for DuplexStream);
charged!(AsyncWrite for DuplexStream; waive);

/// Two connected streams in memory. Each direction holds up to `max_buf_size` bytes.
///
/// # Panics
///
/// If `max_buf_size` is zero.
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let (near, far) = real::duplex(max_buf_size);
    (DuplexStream(near), DuplexStream(far))
}

/// A stream in memory that reads back what is written to it.
pub struct SimplexStream(real::SimplexStream);

charged!(AsyncRead for SimplexStream);
charged!(AsyncWrite for SimplexStream; waive);

impl SimplexStream {
    /// A stream that holds up to `max_buf_size` bytes.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn new_unsplit(max_buf_size: usize) -> Self {
        Self(real::SimplexStream::new_unsplit(max_buf_size))
    }
}

/// The halves of a new [`SimplexStream`]. Dropping one does not tell the other.
///
/// # Panics
///
/// If `max_buf_size` is zero.
#[deprecated = "prefer `tokio_util::io::simplex::new`"]
#[track_caller]
pub fn simplex(max_buf_size: usize) -> (ReadHalf<SimplexStream>, WriteHalf<SimplexStream>) {
    super::split(SimplexStream::new_unsplit(max_buf_size))
}

/// The stream of [`empty`].
pub struct Empty(real::Empty);

charged!(AsyncRead for Empty);
charged!(AsyncBufRead for Empty);
charged!(AsyncWrite for Empty; charge);

impl AsyncSeek for Empty {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        Pin::new(&mut self.0).start_seek(position)
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        charge(cx, |cx| Pin::new(&mut self.0).poll_complete(cx))
    }
}

/// A stream that is always at its end, and discards what is written.
pub fn empty() -> Empty {
    Empty(real::empty())
}

/// The reader of [`repeat`].
pub struct Repeat(real::Repeat);

charged!(AsyncRead for Repeat);

/// A reader that gives `byte` for ever.
pub fn repeat(byte: u8) -> Repeat {
    Repeat(real::repeat(byte))
}

/// The writer of [`sink`].
pub struct Sink(real::Sink);

charged!(AsyncWrite for Sink; charge);

/// A writer that discards everything.
pub fn sink() -> Sink {
    Sink(real::sink())
}
