//! The sending end.

use std::fmt;
use std::sync::Arc;

use super::blocking;
use super::error::{SendError, TrySendError};
use super::send::{SendFuture, Sending};
use super::shared::Shared;

/// The sending end of a channel. Dropping the last clone closes the channel.
pub struct Sender<T> {
    shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    pub(super) fn new(shared: Arc<Shared<T>>) -> Self {
        Self { shared }
    }

    /// Sends `value`, waiting for room, or at zero capacity until a receive has returned it.
    ///
    /// If the channel closes first, the error holds the value. Above zero capacity the send commits
    /// in the poll that returns `Ok`, so it is cancel-safe. At zero capacity it commits when the
    /// receive returns; see [`SendFuture::cancel`].
    ///
    /// ```
    /// use gpm::sync::chan::{self, SendError};
    ///
    /// # gpm::block_on(async {
    /// let (tx, rx) = chan::bounded(1);
    /// assert_eq!(tx.send(1).await, Ok(()));
    /// drop(rx);
    /// assert_eq!(tx.send(2).await, Err(SendError(2)));
    /// # });
    /// ```
    #[inline]
    #[track_caller]
    pub fn send(&self, value: T) -> SendFuture<'_, T> {
        SendFuture::new(&self.shared, value)
    }

    /// Sends `value` if that needs no wait. A slot that is reserved for a waiting send is not free.
    ///
    /// At zero capacity it succeeds only if a thread is waiting in
    /// [`blocking_recv`](super::Receiver::blocking_recv). Any other receive could still be dropped.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        Sending::new(value).now(&self.shared)
    }

    /// As [`send`](Self::send), but blocks the thread.
    ///
    /// Inside a task it waits under [`block_in_place`](crate::task::block_in_place). On a
    /// `current_thread` runtime no other task runs meanwhile, so only another thread can end it.
    ///
    /// ```
    /// let (tx, rx) = gpm::sync::chan::bounded(0);
    /// std::thread::spawn(move || tx.blocking_send("from a thread"));
    /// assert_eq!(gpm::block_on(rx.recv()), Some("from a thread"));
    /// ```
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        blocking::complete(&self.shared, Sending::new(value))
    }

    /// Closes the channel for every sender and receiver. Queued values can still be received.
    ///
    /// Closing it again does nothing.
    pub fn close(&self) {
        self.shared.close();
    }

    /// Whether the channel is closed. It may still hold values.
    pub fn is_closed(&self) -> bool {
        self.shared.is_closed()
    }

    /// How many values are queued. Those of waiting sends do not count.
    pub fn len(&self) -> usize {
        self.shared.len()
    }

    /// Whether no value is queued, as is always so at zero capacity.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The capacity that the channel was made with, or `None` if it is unbounded.
    pub fn capacity(&self) -> Option<usize> {
        self.shared.capacity
    }

    /// Whether the two belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.shared.senders.add();
        Self::new(Arc::clone(&self.shared))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.shared.senders.remove() {
            self.shared.close();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared.describe("Sender", f)
    }
}
