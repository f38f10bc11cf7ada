//! The readiness core that every kind of socket shares.

use std::future::poll_fn;
use std::io::{self, ErrorKind::WouldBlock};
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use mio::event::Source;

use super::readiness::Readiness;
use super::{Direction, Interest, Netpoll, Ready, ReadyEvent};
use crate::g::budget;
use crate::sys::SHORT_READ_DRAINS;

/// The kernel cuts a single read short at about 2 GiB, drained or not.
const LARGEST_UNCAPPED_READ: usize = 1 << 30;

/// A mio source, registered once with one runtime's poller.
///
/// Operations must go through the source's own methods or its `try_io`: that is how mio re-arms
/// on systems without edge triggering.
pub(crate) struct Registered<S: Source> {
    /// `None` only while being taken apart.
    source: Option<S>,
    readiness: Arc<Readiness>,
    netpoll: Arc<Netpoll>,
    token: mio::Token,
    once_read_closed: Option<io::ErrorKind>,
}

impl<S: Source> Registered<S> {
    /// `assumed` readiness lets the first operation be tried without waiting for an event.
    pub(crate) fn new(
        netpoll: Arc<Netpoll>,
        mut source: S,
        interest: Interest,
        assumed: Ready,
    ) -> io::Result<Self> {
        let readiness = Arc::new(Readiness::new(assumed));
        let token = netpoll.register(&mut source, interest, &readiness)?;
        Ok(Self { source: Some(source), readiness, netpoll, token, once_read_closed: None })
    }

    /// Makes a read that would block fail with `kind` once that direction has closed. A Unix
    /// listener or datagram socket that is shut down says `WouldBlock`, and no event will follow.
    #[cfg(unix)]
    pub(crate) fn failing_once_read_closed(mut self, kind: io::ErrorKind) -> Self {
        self.once_read_closed = Some(kind);
        self
    }

    pub(crate) fn netpoll(&self) -> &Arc<Netpoll> {
        &self.netpoll
    }

    /// Fails once the runtime has shut down.
    #[cfg(unix)]
    pub(crate) fn check_runtime(&self) -> io::Result<()> {
        self.readiness.check(Interest::WRITABLE).transpose().map(drop)
    }

    pub(crate) fn into_inner(mut self) -> io::Result<S> {
        let mut source = self.source.take().expect("the source is there until now");
        self.netpoll.deregister(&mut source, self.token)?;
        Ok(source)
    }

    /// Forgets `event.ready`, unless a newer event has come.
    pub(crate) fn clear(&self, event: ReadyEvent) {
        self.readiness.clear(event);
    }

    pub(crate) fn poll_ready(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
    ) -> Poll<io::Result<ReadyEvent>> {
        budget::charge(cx, |cx| self.readiness.poll(cx, direction))
    }

    /// Any number of tasks may wait here at once.
    pub(crate) async fn ready(&self, interest: Interest) -> io::Result<ReadyEvent> {
        let mut wait = self.readiness.wait(interest);
        poll_fn(|cx| budget::charge(cx, |cx| Pin::new(&mut wait).poll(cx))).await
    }

    /// Tries `operation` once, if the source may be ready.
    pub(crate) fn try_io<R>(
        &self,
        interest: Interest,
        operation: impl FnOnce(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        match self.readiness.check(interest).ok_or(WouldBlock)? {
            Ok(event) => self.attempt(event, operation).unwrap_or_else(|| Err(WouldBlock.into())),
            // It needs no poller, so a destructor can still say goodbye after shutdown.
            Err(shut_down) => {
                operation(self).map_err(|e| if e.kind() == WouldBlock { shut_down } else { e })
            }
        }
    }

    /// Repeats `operation` until it does not block. Any number of tasks may wait here at once.
    pub(crate) async fn io<R>(
        &self,
        interest: Interest,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut wait = self.readiness.wait(interest);
        poll_fn(|cx| {
            self.drive(cx, |cx| Pin::new(&mut wait).poll(cx), |source, _| operation(source))
        })
        .await
    }

    /// Repeats `operation` until it does not block. Only the latest caller is woken.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.drive(cx, |cx| self.readiness.poll(cx, direction), |source, _| operation(source))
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
        let read_and_clear = |source: &S, event: ReadyEvent| {
            let count = read(source)?;
            let is_short = (1..capacity.min(LARGEST_UNCAPPED_READ)).contains(&count);
            if SHORT_READ_DRAINS && is_short && !event.is_obstructed() {
                self.clear(event);
            }
            Ok(count)
        };
        self.drive(cx, |cx| self.readiness.poll(cx, Direction::Read), read_and_clear)
    }

    #[inline]
    fn drive<R>(
        &self,
        cx: &mut Context<'_>,
        mut poll_ready: impl FnMut(&mut Context<'_>) -> Poll<io::Result<ReadyEvent>>,
        mut operation: impl FnMut(&S, ReadyEvent) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budget::charge(cx, |cx| {
            loop {
                let event = ready!(poll_ready(cx))?;
                if let Some(result) = self.attempt(event, |source| operation(source, event)) {
                    return Poll::Ready(result);
                }
            }
        })
    }

    /// `None` if the operation would block. That overrules even a reported hang-up, which a
    /// datagram socket reports for a mere error and which would otherwise make its caller spin.
    #[inline]
    fn attempt<R>(
        &self,
        event: ReadyEvent,
        operation: impl FnOnce(&S) -> io::Result<R>,
    ) -> Option<io::Result<R>> {
        match operation(self) {
            Err(error) if error.kind() == WouldBlock => match self.once_read_closed {
                Some(kind) if event.ready.is_read_closed() => Some(Err(kind.into())),
                _ => {
                    self.clear(event);
                    None
                }
            },
            result => Some(result),
        }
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
            let _ = self.netpoll.deregister(source, self.token);
        }
    }
}
