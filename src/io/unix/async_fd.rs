//! A user's own descriptor in the poller.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use mio::event::Source;
use mio::unix::SourceFd;
use mio::{Registry, Token};

use super::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, AsyncFdTryNewError};
use crate::g::wait::located;
use crate::netpoll::{Direction, Interest, Ready, Registered};
use crate::runtime::context;

/// Tells when a descriptor is ready, leaving the system calls to the caller.
///
/// The descriptor must be non-blocking, and of a kind that can be polled, which a regular file is
/// not. Readiness lasts until the caller reports `WouldBlock`. Any number of tasks may wait in the
/// `async` methods; the `poll_*` ones wake only their latest caller in each direction.
///
/// What is registered is a duplicate of the descriptor. So nothing that safe code does to the `T`,
/// even closing it, can make the runtime touch a descriptor that someone else now owns. That takes
/// one more descriptor, and closing it releases the process's `fcntl` locks on the file.
///
/// ```
/// use gpm::io::{Interest, unix::AsyncFd};
/// use std::os::unix::net::UnixDatagram;
///
/// # gpm::block_on(async {
/// let (near, far) = UnixDatagram::pair()?;
/// near.set_nonblocking(true)?;
/// let near = AsyncFd::new(near)?;
///
/// far.send(b"ping")?;
/// let count = near.async_io(Interest::READABLE, |near| near.recv(&mut [0; 16])).await?;
/// assert_eq!(count, 4);
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct AsyncFd<T> {
    pub(super) io: Registered<Duplicate>,
    inner: T,
}

pub(super) struct Duplicate(pub(super) OwnedFd);

impl<T: AsFd> AsyncFd<T> {
    /// Registers `inner` with the current runtime, for reading and writing.
    pub fn new(inner: T) -> io::Result<Self> {
        Ok(Self::try_new(inner)?)
    }

    /// Registers `inner` for `interest`. A wait for anything else may never end.
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::try_with_interest(inner, interest)?)
    }

    /// As [`new`](Self::new), giving `inner` back on failure.
    pub fn try_new(inner: T) -> Result<Self, AsyncFdTryNewError<T>> {
        Self::try_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    /// As [`with_interest`](Self::with_interest), giving `inner` back on failure.
    pub fn try_with_interest(inner: T, interest: Interest) -> Result<Self, AsyncFdTryNewError<T>> {
        let registered = inner.as_fd().try_clone_to_owned().and_then(|fd| {
            let netpoll = context::current().sched().netpoll.clone();
            Registered::new(netpoll, Duplicate(fd), interest, Ready::EMPTY)
        });
        match registered {
            Ok(io) => Ok(Self { io, inner }),
            Err(cause) => Err(AsyncFdTryNewError { inner, cause }),
        }
    }
}

/// The waits that give a `$guard`, which borrows as `&self` or as `&mut self`.
macro_rules! waits {
    (
        $guard:ident $(&$mut:tt)?:
        $ready:ident, $readable:ident, $writable:ident, $poll_read:ident, $poll_write:ident
    ) => {
        /// Waits for any of `interest`. It is cancel-safe.
        #[track_caller]
        pub fn $ready(
            &$($mut)? self,
            interest: Interest,
        ) -> impl Future<Output = io::Result<$guard<'_, T>>> {
            located(async move {
                let event = self.io.ready(interest).await?;
                Ok($guard { fd: self, event })
            })
        }

        /// Waits until a read is worth trying. It is cancel-safe.
        #[track_caller]
        pub fn $readable(&$($mut)? self) -> impl Future<Output = io::Result<$guard<'_, T>>> {
            located(async move { self.$ready(Interest::READABLE).await })
        }

        /// Waits until a write is worth trying. It is cancel-safe.
        #[track_caller]
        pub fn $writable(&$($mut)? self) -> impl Future<Output = io::Result<$guard<'_, T>>> {
            located(async move { self.$ready(Interest::WRITABLE).await })
        }

        /// Polls until a read is worth trying. Only the latest caller is woken.
        pub fn $poll_read(&$($mut)? self, cx: &mut Context<'_>) -> Poll<io::Result<$guard<'_, T>>> {
            self.io.poll_ready(cx, Direction::Read).map_ok(|event| $guard { fd: self, event })
        }

        /// Polls until a write is worth trying. Only the latest caller is woken.
        pub fn $poll_write(
            &$($mut)? self,
            cx: &mut Context<'_>,
        ) -> Poll<io::Result<$guard<'_, T>>> {
            self.io.poll_ready(cx, Direction::Write).map_ok(|event| $guard { fd: self, event })
        }
    };
}

impl<T> AsyncFd<T> {
    /// The registered value.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The registered value. If it is replaced, readiness is still that of the first.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Takes the value out of its runtime.
    pub fn into_inner(self) -> T {
        self.inner
    }

    waits!(AsyncFdReadyGuard: ready, readable, writable, poll_read_ready, poll_write_ready);
    waits!(AsyncFdReadyMutGuard &mut:
        ready_mut, readable_mut, writable_mut, poll_read_ready_mut, poll_write_ready_mut);

    /// Calls `operation` if the descriptor may be ready, and gives `WouldBlock` otherwise.
    ///
    /// `operation` must give `WouldBlock` only if its own system call did, because all of
    /// `interest` then counts as used up.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.try_io(interest, |_| operation(&self.inner))
    }

    /// As [`try_io`](Self::try_io), with the value lent mutably.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        operation: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.try_io(interest, |_| operation(&mut self.inner))
    }

    /// Repeats [`try_io`](Self::try_io), waiting in between, until it gives something other than
    /// `WouldBlock`. It is cancel-safe.
    #[track_caller]
    pub fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        located(async move { self.io.io(interest, |_| operation(&self.inner)).await })
    }

    /// As [`async_io`](Self::async_io), with the value lent mutably. It is cancel-safe.
    #[track_caller]
    pub fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut operation: impl FnMut(&mut T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        located(async move { self.io.io(interest, |_| operation(&mut self.inner)).await })
    }
}

impl<T: AsFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inner.as_fd()
    }
}

impl<T: AsFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<T: fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFd").field("inner", &self.inner).finish()
    }
}

impl Source for Duplicate {
    fn register(&mut self, to: &Registry, token: Token, on: mio::Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).register(to, token, on)
    }

    fn reregister(&mut self, to: &Registry, token: Token, on: mio::Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).reregister(to, token, on)
    }

    fn deregister(&mut self, from: &Registry) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).deregister(from)
    }
}
