//! Pipes, anonymous or named (FIFOs).
//!
//! ```
//! use gpm::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # gpm::block_on(async {
//! let (mut sender, mut receiver) = gpm::net::unix::pipe::pipe()?;
//! sender.write_all(b"hello").await?;
//! drop(sender);
//!
//! let mut text = String::new();
//! receiver.read_to_string(&mut text).await?;
//! assert_eq!(text, "hello");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use mio::unix::pipe;
use rustix::fs::{FileType, OFlags};

use crate::net::shared::*;

/// A new anonymous pipe.
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (sender, receiver) = pipe::new()?;
    Ok((Sender::new(sender)?, Receiver::new(receiver)?))
}

/// The writing end of a pipe. Closing or dropping it ends the stream.
///
/// A pipe can be ended only by closing its descriptor. So after `close` every operation gives
/// `BrokenPipe`, and borrowing the descriptor panics.
pub struct Sender {
    io: Option<Registered<pipe::Sender>>,
}

/// The reading end of a pipe.
///
/// On a FIFO, the first read waits for a writer. The end of the stream means that all writers have
/// gone for now, and a later read gets what the next one sends.
pub struct Receiver {
    io: Registered<pipe::Receiver>,
}

macro_rules! end {
    ($end:ident, $interest:ident, $assumed:ident, $wrong_mode:ident) => {
        impl $end {
            fn new(end: pipe::$end) -> io::Result<Self> {
                Ok(Self { io: register(end, Interest::$interest, Ready::$assumed)?.into() })
            }

            /// Makes `fd` non-blocking, and registers it with the current runtime.
            ///
            /// It gives `InvalidInput` unless `fd` is a pipe that is open in this direction.
            pub fn from_owned_fd(fd: OwnedFd) -> io::Result<Self> {
                check(&fd, OFlags::$wrong_mode)?;
                Self::from_owned_fd_unchecked(fd)
            }

            /// As [`from_owned_fd`](Self::from_owned_fd), for anything that can be polled.
            pub fn from_owned_fd_unchecked(fd: OwnedFd) -> io::Result<Self> {
                set_nonblocking(&fd, true)?;
                Self::new(fd.into())
            }

            /// For the Tokio facade: leaves alone the flags, which other processes may share. A
            /// call might block, so none is tried before the first event.
            #[doc(hidden)]
            pub fn from_owned_fd_as_is(fd: OwnedFd) -> io::Result<Self> {
                let end = pipe::$end::from(fd);
                Ok(Self { io: register(end, Interest::$interest, Ready::EMPTY)?.into() })
            }

            /// As [`from_owned_fd`](Self::from_owned_fd).
            pub fn from_file(file: File) -> io::Result<Self> {
                Self::from_owned_fd(file.into())
            }

            /// As [`from_owned_fd_unchecked`](Self::from_owned_fd_unchecked).
            pub fn from_file_unchecked(file: File) -> io::Result<Self> {
                Self::from_owned_fd_unchecked(file.into())
            }

            /// Takes the descriptor out of its runtime and makes it blocking, as a child expects.
            pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
                let end = self.into_end()?;
                set_nonblocking(&end, false)?;
                Ok(end.into())
            }

            /// Takes the descriptor out of its runtime.
            pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
                self.into_end().map(Into::into)
            }

            /// Calls `operation` if the pipe may be ready, and gives `WouldBlock` otherwise.
            ///
            /// `operation` must give `WouldBlock` only if its own system call did.
            pub fn try_io<R>(&self, operation: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
                self.open()?.try_io(Interest::$interest, |end| end.try_io(operation))
            }

            /// Waits for any of `interest`, and tells what was found. It is cancel-safe.
            #[track_caller]
            pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<Ready>> {
                located(async move { Ok(self.open()?.ready(interest).await?.ready) })
            }
        }
    };
}

end!(Sender, WRITABLE, WRITABLE, RDONLY);
// A FIFO that has had no writer yet reads as ended, but raises no event.
end!(Receiver, READABLE, EMPTY, WRONLY);
reader!(Receiver);
borrow_descriptor!(Receiver, io);

impl Receiver {
    #[inline]
    fn io(&self) -> &Registered<pipe::Receiver> {
        &self.io
    }

    fn open(&self) -> io::Result<&Registered<pipe::Receiver>> {
        Ok(&self.io)
    }

    fn into_end(self) -> io::Result<pipe::Receiver> {
        self.io.into_inner()
    }
}

const CLOSED: &str = "the pipe sender has been shut down";

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, CLOSED)
}

impl Sender {
    #[inline]
    fn open(&self) -> io::Result<&Registered<pipe::Sender>> {
        self.io.as_ref().ok_or_else(closed)
    }

    fn into_end(self) -> io::Result<pipe::Sender> {
        self.io.ok_or_else(closed)?.into_inner()
    }

    /// Waits until a write is worth trying. It is cancel-safe.
    #[track_caller]
    pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
        located(async move { self.ready(Interest::WRITABLE).await.map(drop) })
    }

    /// Polls until a write is worth trying. Only the latest caller is woken.
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.open()?.poll_ready(cx, Direction::Write).map_ok(drop)
    }

    /// Writes as much as there is room for, or gives `WouldBlock`.
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.open()?.try_io(Interest::WRITABLE, |mut end| end.write(buf))
    }

    /// As [`try_write`](Self::try_write), taking from each buffer in turn.
    pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.open()?.try_io(Interest::WRITABLE, |mut end| end.write_vectored(bufs))
    }
}

/// A single write is cancel-safe. Nothing is buffered, so there is nothing to flush.
impl AsyncWrite for Sender {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.open()?.poll_io(cx, Direction::Write, |mut end| end.write(buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.open()?.poll_io(cx, Direction::Write, |mut end| end.write_vectored(bufs))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io = None;
        Poll::Ready(Ok(()))
    }
}

impl AsFd for Sender {
    #[track_caller]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.io.as_ref().expect(CLOSED).as_fd()
    }
}

impl AsRawFd for Sender {
    #[track_caller]
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.io {
            Some(end) => end.fmt(f),
            None => f.write_str("Sender(closed)"),
        }
    }
}

/// Sandboxes often refuse the `ioctl` that mio would use.
fn set_nonblocking(fd: impl AsFd, is_on: bool) -> io::Result<()> {
    let mut flags = rustix::fs::fcntl_getfl(&fd)?;
    flags.set(OFlags::NONBLOCK, is_on);
    Ok(rustix::fs::fcntl_setfl(fd, flags)?)
}

fn check(fd: &OwnedFd, wrong_mode: OFlags) -> io::Result<()> {
    let fault = if FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode) != FileType::Fifo {
        "not a pipe"
    } else if rustix::fs::fcntl_getfl(fd)? & OFlags::RWMODE == wrong_mode {
        "the pipe is open only in the other direction"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, fault))
}

impl Reader for pipe::Receiver {
    fn read_uninit<'a>(&self, buf: &mut uninit::Buffer<'a>) -> io::Result<&'a mut [u8]> {
        self.try_io(|| uninit::read(self, buf))
    }
}

/// Opens an end of a FIFO, without waiting for the other.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// Options with everything off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the FIFO in both directions, so that it counts as its own other end.
    ///
    /// A sender then opens with no receiver, and a receiver never reaches the end of the stream.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a FIFO.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the reading end.
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::new(self.open(path.as_ref(), OFlags::WRONLY)?.into())
    }

    /// Opens the writing end. It gives `ENXIO` if the FIFO has no receiver.
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::new(self.open(path.as_ref(), OFlags::RDONLY)?.into())
    }

    fn open(&self, path: &Path, wrong_mode: OFlags) -> io::Result<OwnedFd> {
        let file = File::options()
            .read(self.read_write || wrong_mode == OFlags::WRONLY)
            .write(self.read_write || wrong_mode == OFlags::RDONLY)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        let fd = file.into();
        if !self.unchecked {
            check(&fd, wrong_mode)?;
        }
        Ok(fd)
    }
}
