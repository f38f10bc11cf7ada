//! A socket or pipe together with its registration.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::event::Source;

use super::{Direction, Interest, Netpoll, Ready, ReadyEvent, Registration, is_rt_shutdown_err};
use crate::sys::SHORT_READ_DRAINS;
use crate::sys::socket::{Descriptor, number};

/// The kernel cuts a single read short at about 2 GiB, drained or not.
const LARGEST_UNCAPPED_READ: usize = 1 << 30;

/// A mio source, registered once with one runtime's poller.
///
/// Operations must go through the source's own methods or its `try_io`: that is how mio re-arms
/// on systems without edge triggering.
pub(crate) struct Registered<S: Source> {
    /// `None` only while being taken apart.
    source: Option<S>,
    registration: Registration,
}

impl<S: Source + Descriptor> Registered<S> {
    /// `assumed` readiness lets the first operation be tried without waiting for an event.
    pub(crate) fn new(
        netpoll: Arc<Netpoll>,
        mut source: S,
        interest: Interest,
        assumed: Ready,
    ) -> io::Result<Self> {
        let number = number(&source);
        let registration = Registration::new(netpoll, &mut source, number, interest, assumed)?;
        Ok(Self { source: Some(source), registration })
    }

    /// Registers a connection from `listener`. If `netpoll` has just closed, the listener's serves,
    /// so that the connection is not lost.
    pub(crate) fn accepted(
        netpoll: Arc<Netpoll>,
        listener: &Registration,
        mut stream: S,
        interest: Interest,
    ) -> io::Result<Self> {
        // Under load the request is there already, and need not wait for the next poll.
        let (number, assumed) = (number(&stream), Ready::READABLE | Ready::WRITABLE);
        match Registration::new(netpoll, &mut stream, number, interest, assumed) {
            Err(error) if is_rt_shutdown_err(&error) => {
                Self::new(Arc::clone(listener.netpoll()), stream, interest, assumed)
            }
            registered => Ok(Self { source: Some(stream), registration: registered? }),
        }
    }

    #[inline]
    pub(crate) fn registration(&self) -> &Registration {
        &self.registration
    }

    pub(crate) fn into_inner(mut self) -> io::Result<S> {
        let mut source = self.source.take().expect("the source is there until now");
        self.registration.give_up(Some(&mut source))?;
        Ok(source)
    }

    pub(crate) fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
    ) -> Poll<io::Result<ReadyEvent>> {
        self.registration.poll_ready(cx, direction)
    }

    /// Any number of tasks may wait here at once.
    pub(crate) fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<ReadyEvent>> {
        self.registration.ready(interest)
    }

    /// Tries `operation` once, if the source may be ready.
    pub(crate) fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        self.registration.try_io(&**self, interest, |source| operation(source))
    }

    /// Repeats `operation` until it does not block. Any number of tasks may wait here at once.
    pub(crate) fn io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.registration.io(&**self, interest, move |source| operation(source))
    }

    /// Repeats `operation` until it does not block. Only the latest caller is woken.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.registration.poll_io(cx, &**self, direction, |source, _| operation(source))
    }

    /// As `poll_io`, for a read of up to `capacity` bytes from a TCP stream that is registered
    /// for `PRIORITY`. A short read then saves the call that would only give `WouldBlock`.
    ///
    /// It proves nothing once urgent data, an error or the end of the stream has been reported:
    /// a read stops short of each, and their edge has passed. Nor does it on other kinds of
    /// stream, which stop short at descriptors, packets or lines.
    #[inline]
    pub(crate) fn poll_tcp_read(
        &self,
        cx: &mut Context<'_>,
        capacity: usize,
        mut read: impl FnMut(&S) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.registration.poll_io(cx, &**self, Direction::Read, |source, event| {
            let count = read(source)?;
            let is_short = (1..capacity.min(LARGEST_UNCAPPED_READ)).contains(&count);
            if SHORT_READ_DRAINS && is_short && !event.is_obstructed() {
                self.registration.clear(source, event);
            }
            Ok(count)
        })
    }

    /// Makes a `read` that would block fail with `kind` once that direction has closed. A Unix
    /// listener or datagram socket that is shut down says `WouldBlock`, and no event will follow.
    #[cfg(unix)]
    #[inline]
    pub(crate) fn failing_once_read_closed<R>(
        &self,
        kind: io::ErrorKind,
        read: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        // Asked first, since something may be queued between the read and a later shutdown.
        let was_closed = self.registration.is_read_closed();
        read().map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock if was_closed => kind.into(),
            _ => error,
        })
    }
}

impl<S: Source> Deref for Registered<S> {
    type Target = S;

    #[inline]
    fn deref(&self) -> &S {
        self.source.as_ref().expect("the source is there until `into_inner`")
    }
}

impl<S: Source> Drop for Registered<S> {
    fn drop(&mut self) {
        if let Some(source) = &mut self.source {
            // Nobody is left to tell, and a leftover event carries a dead generation.
            let _ = self.registration.give_up(Some(source));
        }
    }
}
