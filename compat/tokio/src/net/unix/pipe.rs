//! Pipes, anonymous or named (FIFOs).

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

use gpm::net::unix::pipe as native;

use crate::net::shared::*;

/// A new anonymous pipe.
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    native::pipe().map(|(sender, receiver)| (Sender(sender), Receiver(receiver)))
}

/// The writing end of a pipe. Shutting it down or dropping it ends the stream.
///
/// After `shutdown`, every operation gives `BrokenPipe`, and borrowing the descriptor panics.
pub struct Sender(native::Sender);

/// The reading end of a pipe. On a FIFO, the first read waits for a writer.
pub struct Receiver(native::Receiver);

macro_rules! end {
    ($end:ident, $side:ident, $wait:ident, $poll:ident) => {
        $side!($end);
        debug!($end);
        descriptor!($end);

        impl $end {
            /// Makes `fd` non-blocking, and registers it with the current runtime.
            ///
            /// It gives `InvalidInput` unless `fd` is a pipe that is open in this direction.
            pub fn from_owned_fd(fd: OwnedFd) -> io::Result<Self> {
                native::$end::from_owned_fd(fd).map(Self)
            }

            /// Registers anything that can be polled. The caller makes it non-blocking.
            pub fn from_owned_fd_unchecked(fd: OwnedFd) -> io::Result<Self> {
                native::$end::from_owned_fd_as_is(fd).map(Self)
            }

            /// As [`from_owned_fd`](Self::from_owned_fd).
            pub fn from_file(file: File) -> io::Result<Self> {
                native::$end::from_file(file).map(Self)
            }

            /// As [`from_owned_fd_unchecked`](Self::from_owned_fd_unchecked).
            pub fn from_file_unchecked(file: File) -> io::Result<Self> {
                Self::from_owned_fd_unchecked(file.into())
            }

            /// Takes the descriptor out of its runtime and makes it blocking, as a child expects.
            pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
                self.0.into_blocking_fd()
            }

            /// Takes the descriptor out of its runtime.
            pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
                self.0.into_nonblocking_fd()
            }

            attempts! {
                blocked_by_shutdown:
                /// Calls `f` if the pipe may be ready, and gives `WouldBlock` otherwise.
                ///
                /// `f` must give `WouldBlock` only if its own system call did.
                fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R>;
            }

            readiness!($wait or $poll);
        }
    };
}

end!(Sender, writer, writable, poll_write_ready);
end!(Receiver, reader, readable, poll_read_ready);

/// Opens an end of a FIFO, without waiting for the other.
#[derive(Clone, Default)]
pub struct OpenOptions(native::OpenOptions);

debug!(OpenOptions);

impl OpenOptions {
    /// Options with everything off.
    pub fn new() -> Self {
        Self::default()
    }

    forward! {
        /// Opens the FIFO in both directions, so that it counts as its own other end.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        fn read_write(&mut self, value: bool) -> &mut Self;
        /// Skips the check that the file is a FIFO.
        fn unchecked(&mut self, value: bool) -> &mut Self;
    }

    /// Opens the reading end.
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        self.0.open_receiver(path).map(Receiver)
    }

    /// Opens the writing end. It gives `ENXIO` if the FIFO has no receiver.
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        self.0.open_sender(path).map(Sender)
    }
}
