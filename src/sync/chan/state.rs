//! What a channel's lock guards.

use std::collections::VecDeque;
use std::task::Waker;

use super::errands::Errands;
use super::line::Line;
use super::roll::{self, Roll, Ticket};

/// The most senders that are called at once; each that sends calls another. With more, a crowd
/// would be woken for one value apiece. With one, a task that is slow to run would hold up the rest.
const CALLED_SENDERS: usize = 16;

/// The value of a waiting zero-capacity send. It is still the sender's, who may take it back.
pub(super) struct Offer<T> {
    pub(super) value: T,
    /// `None` once the channel has closed.
    pub(super) waker: Option<Waker>,
}

/// The queue is first, to share the lock's cache line: most operations write no other.
#[repr(C)]
pub(super) struct State<T> {
    pub(super) queue: VecDeque<T>,
    /// The capacity, where unbounded is `usize::MAX`.
    limit: usize,
    is_closed: bool,
    pub(super) receivers: Line,
    pub(super) senders: Line,
    /// At zero capacity this stands in for `queue` and `senders`.
    pub(super) offers: Roll<Offer<T>>,
    /// What `try_send` has given to blocked receivers that have yet to wake, at zero capacity.
    pub(super) handed: Vec<(Ticket, T)>,
}

impl<T> State<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            is_closed: false,
            queue: VecDeque::new(),
            receivers: Line::new(),
            senders: Line::new(),
            offers: Roll::new(),
            handed: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn is_rendezvous(&self) -> bool {
        self.limit == 0
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The senders' supply.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.limit - self.queue.len()
    }

    /// The receivers' supply.
    #[inline]
    pub(super) fn values(&self) -> usize {
        if self.is_rendezvous() && !self.is_closed { self.offers.len() } else { self.queue.len() }
    }

    #[inline]
    pub(super) fn call_senders(&mut self, errands: &mut Errands) {
        self.senders.call(self.room().min(CALLED_SENDERS), errands);
    }

    #[inline]
    pub(super) fn call_receivers(&mut self, errands: &mut Errands) {
        self.receivers.call(self.values(), errands);
    }

    /// Takes the oldest value, and wakes the sender that was waiting for that.
    #[inline]
    pub(super) fn take(&mut self, errands: &mut Errands) -> Option<T> {
        if self.is_rendezvous() {
            return self.accept_offer(errands);
        }
        let value = self.queue.pop_front()?;
        roll::trim(&mut self.queue);
        self.call_senders(errands);
        Some(value)
    }

    #[inline(never)]
    fn accept_offer(&mut self, errands: &mut Errands) -> Option<T> {
        if self.is_closed {
            return None;
        }
        let Offer { value, waker } = self.offers.pop()?;
        errands.wake(waker.expect("the channel is open"));
        Some(value)
    }

    /// Offers stay where they are, for their senders to take back.
    pub(super) fn close(&mut self, errands: &mut Errands) {
        self.is_closed = true;
        self.receivers.call(usize::MAX, errands);
        self.senders.call(usize::MAX, errands);
        let offerers = self.offers.iter_mut().filter_map(|(_, offer)| offer.waker.take());
        offerers.for_each(|waker| errands.wake(waker));
    }
}
