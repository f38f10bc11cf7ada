//! A user's own descriptor in the poller.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use super::held::Held;
use super::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, AsyncFdTryNewError};
use crate::base::catch_panic;
use crate::driver::netpoll::{Direction, Interest, Registration};
use crate::g::wait::located;
use crate::runtime::context;

/// Tells when a descriptor is ready, leaving the system calls to the caller.
///
/// The descriptor must be non-blocking, and of a kind that can be polled, which a regular file is
/// not. Readiness lasts until the caller reports `WouldBlock`. Any number of tasks may wait in the
/// `async` methods; the `poll_*` ones wake only their latest caller in each direction.
///
/// The descriptor itself is registered, and is never duplicated or closed, so its `fcntl` locks
/// stay. Several `AsyncFd`s may share one, also with a socket of gpm's. The runtime uses it only
/// while the `T` lends it, so even closing the `T` cannot harm the next owner of its number.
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
    pub(super) io: Registration,
    /// `None` only while being taken apart.
    inner: Option<Held<T>>,
}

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
        let netpoll = context::current().sched().driver.netpoll().clone();
        match Registration::borrowing(&netpoll, inner.as_fd(), interest) {
            Ok(io) => Ok(Self { io, inner: Some(Held::new(inner)) }),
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

const PRESENT: &str = "the value is there until `into_inner`";

impl<T> AsyncFd<T> {
    pub(super) fn held(&self) -> &Held<T> {
        self.inner.as_ref().expect(PRESENT)
    }

    /// The registered value.
    pub fn get_ref(&self) -> &T {
        self.held().get_ref()
    }

    /// The registered value. If it is replaced, readiness is still that of the first, for as long
    /// as that stays open.
    pub fn get_mut(&mut self) -> &mut T
    where
        T: AsFd,
    {
        self.inner.as_mut().expect(PRESENT).get_mut()
    }

    /// Takes the value out of its runtime.
    pub fn into_inner(mut self) -> T {
        self.take().expect(PRESENT)
    }

    fn take(&mut self) -> Option<T> {
        let inner = self.inner.take()?;
        let mut fd = None;
        // A value that has closed its descriptor may panic when asked for it.
        catch_panic(|| fd = Some(inner.as_fd()));
        self.io.give_up_borrowed(fd);
        Some(inner.into_inner())
    }

    /// For the Tokio facade: an error wakes only waits for `Interest::ERROR`.
    #[doc(hidden)]
    pub fn keep_errors_apart(&self) {
        self.io.keep_errors_apart();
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
        self.io.try_io(self.held(), interest, |inner| operation(inner.get_ref()))
    }

    /// As [`try_io`](Self::try_io), with the value lent mutably.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        operation: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R>
    where
        T: AsFd,
    {
        self.io.try_io(self.inner.as_mut().expect(PRESENT), interest, |inner| {
            operation(inner.get_mut())
        })
    }

    /// Repeats [`try_io`](Self::try_io), waiting in between, until it gives something other than
    /// `WouldBlock`. It is cancel-safe.
    #[track_caller]
    pub fn async_io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        located(async move {
            self.io.io(self.held(), interest, |inner| operation(inner.get_ref())).await
        })
    }

    /// As [`async_io`](Self::async_io), with the value lent mutably. It is cancel-safe.
    #[track_caller]
    pub fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut operation: impl FnMut(&mut T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>>
    where
        T: AsFd,
    {
        located(async move {
            let inner = self.inner.as_mut().expect(PRESENT);
            self.io.io(inner, interest, |inner| operation(inner.get_mut())).await
        })
    }
}

impl<T: AsFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

impl<T: AsFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<T: fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFd").field("inner", self.get_ref()).finish()
    }
}

impl<T> Drop for AsyncFd<T> {
    fn drop(&mut self) {
        self.take();
    }
}
