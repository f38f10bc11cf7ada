//! The queue whose senders wait for room.

use std::task::{Context, Poll};
use std::time::Duration;

use gpm::__private::located_as;
use gpm::inspect::Wait;
use gpm::task::coop::{cooperative, has_budget_remaining};
use real_tokio::sync::mpsc as real;

use super::error::{SendError, SendTimeoutError, TrySendError};
use super::{Permit, PermitIterator};
use crate::budget::charge_for;

/// Makes a channel with room for `capacity` values. Panics if that is 0 or too large.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = real::channel(capacity);
    (Sender(sender), Receiver(receiver))
}

/// The sending half of a [`channel`]. Senders get room in turn; a cancelled one loses its place.
pub struct Sender<T>(real::Sender<T>);

/// A [`Sender`] that does not keep the channel open.
pub struct WeakSender<T>(real::WeakSender<T>);

/// A [`Sender`] with room for one value.
pub struct OwnedPermit<T>(real::OwnedPermit<T>);

/// The receiving half of a [`channel`].
pub struct Receiver<T>(real::Receiver<T>);

sender_methods!(Sender, WeakSender);
same_traits!([T] OwnedPermit<T> => real::OwnedPermit<T>: Debug);
same_traits!([T] Receiver<T> => real::Receiver<T>: Debug);

impl<T> Sender<T> {
    /// Waits for room and queues `value`. If it is cancelled, the value is dropped unsent.
    #[inline]
    #[track_caller]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        located_as(Wait::ChannelSend, async move {
            match self.charged(self.0.reserve().await).await {
                Ok(permit) => permit.send(value),
                Err(_) => return Err(SendError(value)),
            }
            Ok(())
        })
    }

    /// Waits for room for one value.
    #[track_caller]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        located_as(Wait::ChannelSend, async move { self.charged(self.0.reserve().await).await })
    }

    /// Waits for room for `count` values.
    #[track_caller]
    pub fn reserve_many(
        &self,
        count: usize,
    ) -> impl Future<Output = Result<PermitIterator<'_, T>, SendError<()>>> {
        located_as(Wait::ChannelSend, async move {
            self.charged(self.0.reserve_many(count).await).await
        })
    }

    /// Pays for reserved room. The channel may close during the yield, and a value sent after the
    /// receiver's drop would stay queued for as long as any sender lives.
    #[inline]
    async fn charged<P>(&self, reserved: Result<P, SendError<()>>) -> Result<P, SendError<()>> {
        let yields = !has_budget_remaining();
        let permit = charge_for(reserved).await?;
        if yields && self.is_closed() { Err(SendError(())) } else { Ok(permit) }
    }

    forward! {
        /// Queues `value` if there is room.
        fn try_send(&self, value: T) -> Result<(), TrySendError<T>>;
        /// [`send`](Self::send) for synchronous code.
        blocking fn blocking_send(&self, value: T) -> Result<(), SendError<T>>;
        /// Takes room for one value if there is some.
        fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>>;
        /// Takes room for `count` values if there is enough.
        fn try_reserve_many(&self, count: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>>;
        /// The room that is left.
        fn capacity(&self) -> usize;
        /// The room that it was made with.
        fn max_capacity(&self) -> usize;
    }

    /// [`send`](Self::send), which gives the value back if there is no room within `timeout`.
    #[track_caller]
    pub fn send_timeout(
        &self,
        value: T,
        timeout: Duration,
    ) -> impl Future<Output = Result<(), SendTimeoutError<T>>> {
        located_as(Wait::ChannelSend, async move {
            match crate::time::timeout(timeout, self.reserve()).await {
                Ok(Ok(permit)) => permit.send(value),
                Ok(Err(_)) => return Err(SendTimeoutError::Closed(value)),
                Err(_) => return Err(SendTimeoutError::Timeout(value)),
            }
            Ok(())
        })
    }

    /// [`reserve`](Self::reserve) with a permit that borrows nothing.
    #[track_caller]
    pub fn reserve_owned(self) -> impl Future<Output = Result<OwnedPermit<T>, SendError<()>>> {
        located_as(Wait::ChannelSend, async move {
            // With budget it joins the queue in this poll, which spares cloning the sender.
            if has_budget_remaining() {
                return cooperative(self.0.reserve_owned()).await.map(OwnedPermit);
            }
            self.charged(self.0.clone().reserve_owned().await).await.map(OwnedPermit)
        })
    }

    /// [`try_reserve`](Self::try_reserve) with a permit that borrows nothing.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        self.0.try_reserve_owned().map(OwnedPermit).map_err(|error| match error {
            TrySendError::Full(sender) => TrySendError::Full(Self(sender)),
            TrySendError::Closed(sender) => TrySendError::Closed(Self(sender)),
        })
    }
}

impl<T> OwnedPermit<T> {
    /// Queues `value`, and gives the sender back.
    pub fn send(self, value: T) -> Sender<T> {
        Sender(self.0.send(value))
    }

    /// Gives up the room, and gives the sender back.
    pub fn release(self) -> Sender<T> {
        Sender(self.0.release())
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    /// Whether it belongs to the channel of `sender`.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.0.same_channel_as_sender(&sender.0)
    }
}

impl<T> Receiver<T> {
    receiver_methods!();

    forward! {
        /// The room that is left.
        fn capacity(&self) -> usize;
        /// The room that it was made with.
        fn max_capacity(&self) -> usize;
    }
}
