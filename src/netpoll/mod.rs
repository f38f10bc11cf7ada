//! The network poller: one mio `Poll` for a runtime, and the readiness of each source in it.
//!
//! Polling only collects wakers. The caller wakes them with no lock held, on its own P if it has
//! one.

mod alarm;
mod readiness;
mod ready;
mod registered;

#[cfg(all(test, gpm_loom))]
mod models;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use mio::Token;
use mio::event::Source;

pub(crate) use alarm::Alarm;
pub(crate) use readiness::{Direction, ReadyEvent};
pub use ready::{Interest, Ready};
pub(crate) use registered::Registered;

use crate::base::PagedSlab;
use crate::base::clock::Nanos;
use crate::base::sync::{AtomicUsize, Mutex};
#[cfg(all(test, gpm_loom))]
use models::kernel as mio;
use readiness::Readiness;

/// Events fetched by one system call.
const BATCH: usize = 1024;

/// A token is a slab key in these low bits and a generation above them. The slab reuses a key at
/// once, while an event for its last owner may still be in a fetched batch.
const KEY_BITS: u32 = 24;
const KEY_MASK: usize = (1 << KEY_BITS) - 1;

/// For events that only end the poll. No source gets the highest key.
const NO_SOURCE: Token = Token(KEY_MASK);

pub(crate) struct Netpoll {
    poll: Mutex<(mio::Poll, mio::Events)>,
    registry: mio::Registry,
    interrupt: Arc<mio::Waker>,
    alarm: Arc<Alarm>,
    sources: Mutex<Sources>,
    source_count: AtomicUsize,
}

#[derive(Default)]
struct Sources {
    by_key: PagedSlab<(Token, Arc<Readiness>)>,
    generation: usize,
    closed: bool,
}

impl Netpoll {
    pub(crate) fn new() -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let interrupt = Arc::new(mio::Waker::new(&registry, NO_SOURCE)?);
        Ok(Self {
            poll: Mutex::new((poll, mio::Events::with_capacity(BATCH))),
            alarm: Arc::new(Alarm::new(&registry, NO_SOURCE, &interrupt)?),
            registry,
            interrupt,
            sources: Mutex::default(),
            source_count: AtomicUsize::new(0),
        })
    }

    pub(crate) fn alarm(&self) -> &Arc<Alarm> {
        &self.alarm
    }

    #[inline]
    pub(crate) fn has_sources(&self) -> bool {
        self.source_count.load(Relaxed) > 0
    }

    /// Whether an event could wake anyone.
    pub(crate) fn has_waiters(&self) -> bool {
        self.sources.lock().by_key.values().any(|(_, readiness)| readiness.has_waiters())
    }

    /// Collects what is ready now, unless another thread is polling.
    pub(crate) fn poll_now(&self, woken: &mut Vec<Waker>) {
        if let Some(mut poll) = self.poll.try_lock() {
            self.fetch(&mut poll, Some(Duration::ZERO), woken);
        }
    }

    /// Blocks until an event, an interrupt or the earliest timer. It may also return for nothing.
    ///
    /// `poll_now` can swallow an interrupt or the alarm's ring. So the reasons for them are read
    /// here, through the closures, only once no other thread can poll.
    pub(crate) fn wait(
        &self,
        is_interrupted: impl FnOnce() -> bool,
        earliest_timer: impl FnOnce() -> Nanos,
        woken: &mut Vec<Waker>,
    ) {
        let mut poll = self.poll.lock();
        if !is_interrupted() {
            self.fetch(&mut poll, self.alarm.prepare_to_wait(earliest_timer), woken);
        }
    }

    /// Ends a `wait`. The caller first makes `is_interrupted` true.
    pub(crate) fn interrupt(&self) {
        self.interrupt.wake().expect("the poller's waker is open");
    }

    fn fetch(
        &self,
        (poll, events): &mut (mio::Poll, mio::Events),
        timeout: Option<Duration>,
        woken: &mut Vec<Waker>,
    ) {
        match poll.poll(events, timeout) {
            Ok(()) if events.is_empty() => {}
            Ok(()) => {
                let sources = self.sources.lock();
                for event in events.iter() {
                    sources.deliver(event.token(), Ready::from_event(event), woken);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => panic!("the poller failed: {error}"),
        }
    }

    fn register(
        &self,
        source: &mut impl Source,
        interest: Interest,
        readiness: &Arc<Readiness>,
    ) -> io::Result<Token> {
        let token = self.sources.lock().insert(readiness)?;
        self.source_count.fetch_add(1, Relaxed);
        let registered = self.registry.register(source, token, interest.to_mio());
        registered.map(|()| token).inspect_err(|_| self.forget(token))
    }

    /// Closing the descriptor would not be enough: a duplicate of it keeps the registration.
    fn deregister(&self, source: &mut impl Source, token: Token) -> io::Result<()> {
        self.forget(token);
        self.registry.deregister(source)
    }

    /// The caller still holds the `Readiness`, so no waker is dropped under the lock.
    fn forget(&self, token: Token) {
        self.sources.lock().by_key.remove(token.0 & KEY_MASK);
        self.source_count.fetch_sub(1, Relaxed);
    }

    /// Makes every wait on a source, now and later, fail.
    pub(crate) fn close(&self, woken: &mut Vec<Waker>) {
        let mut sources = self.sources.lock();
        sources.closed = true;
        sources.by_key.values().for_each(|(_, readiness)| readiness.close(woken));
    }
}

impl Sources {
    fn insert(&mut self, readiness: &Arc<Readiness>) -> io::Result<Token> {
        if self.closed {
            return Err(shut_down());
        }
        let key = self.by_key.insert((NO_SOURCE, Arc::clone(readiness)));
        if key >= NO_SOURCE.0 {
            self.by_key.remove(key);
            return Err(io::Error::other("too many sources for one gpm runtime"));
        }
        self.generation = self.generation.wrapping_add(1);
        self.by_key[key].0 = Token(self.generation << KEY_BITS | key);
        Ok(self.by_key[key].0)
    }

    fn deliver(&self, token: Token, ready: Ready, woken: &mut Vec<Waker>) {
        if let Some((current, readiness)) = self.by_key.get(token.0 & KEY_MASK)
            && *current == token
        {
            readiness.set(ready, woken);
        }
    }
}

const SHUT_DOWN: &str = "the gpm runtime that this resource belongs to has shut down";

pub(crate) fn shut_down() -> io::Error {
    io::Error::other(SHUT_DOWN)
}

/// Whether `error` says that the runtime of an I/O call has shut down.
pub fn is_rt_shutdown_err(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.to_string() == SHUT_DOWN)
}

#[cfg(all(test, not(gpm_loom)))]
mod tests {
    use super::*;

    #[test]
    fn an_event_for_a_closed_socket_does_not_reach_the_next_owner_of_its_key() {
        let mut sources = Sources::default();
        let old = sources.insert(&Arc::new(Readiness::new(Ready::EMPTY))).unwrap();
        sources.by_key.remove(old.0 & KEY_MASK);
        let next = Arc::new(Readiness::new(Ready::EMPTY));
        let new = sources.insert(&next).unwrap();
        assert_eq!(old.0 & KEY_MASK, new.0 & KEY_MASK);

        sources.deliver(old, Ready::READ_CLOSED, &mut Vec::new());
        assert!(next.check(Interest::READABLE).is_none());
        sources.deliver(new, Ready::READABLE, &mut Vec::new());
        assert_eq!(next.check(Interest::READABLE).unwrap().unwrap().ready, Ready::READABLE);
    }
}
