//! A channel on which every receiver sees every value.

use real_tokio::sync::broadcast as real;
pub use real_tokio::sync::broadcast::error;

/// Makes a channel that keeps the last `capacity` values. Panics if that is 0 or too large.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = real::channel(capacity);
    (Sender(sender), Receiver(receiver))
}

/// The sending half of a [`channel`].
pub struct Sender<T>(real::Sender<T>);

/// A [`Sender`] that does not keep the channel open.
pub struct WeakSender<T>(real::WeakSender<T>);

/// The receiving half of a [`channel`].
pub struct Receiver<T>(real::Receiver<T>);

same_traits!([T] Sender<T> => real::Sender<T>: Clone, Debug);
same_traits!([T] WeakSender<T> => real::WeakSender<T>: Clone, Debug);
same_traits!([T] Receiver<T> => real::Receiver<T>: Debug);

impl<T> Sender<T> {
    /// A [`channel`] with no receiver yet.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        Self(real::Sender::new(capacity))
    }

    forward! {
        /// Sends `value`, and tells to how many receivers; an error if there is none.
        fn send(&self, value: T) -> Result<usize, error::SendError<T>>;
        /// The values that some receiver has yet to see.
        fn len(&self) -> usize;
        /// Whether every receiver has seen every value.
        fn is_empty(&self) -> bool;
        /// The number of receivers.
        fn receiver_count(&self) -> usize;
        /// Waits until every receiver is gone. It is cancel-safe.
        async fn closed(&self) -> ();
        /// The number of senders.
        fn strong_count(&self) -> usize;
        /// The number of weak senders.
        fn weak_count(&self) -> usize;
    }

    /// A new receiver, for the values sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver(self.0.subscribe())
    }

    /// A sender that does not keep the channel open.
    #[must_use]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender(self.0.downgrade())
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

impl<T> WeakSender<T> {
    /// A sender, if another still exists.
    #[must_use]
    pub fn upgrade(&self) -> Option<Sender<T>> {
        self.0.upgrade().map(Sender)
    }

    forward! {
        /// The number of senders.
        fn strong_count(&self) -> usize;
        /// The number of weak senders.
        fn weak_count(&self) -> usize;
    }
}

impl<T> Receiver<T> {
    forward! {
        /// The values that it has yet to see.
        fn len(&self) -> usize;
        /// Whether it has seen every value.
        fn is_empty(&self) -> bool;
        /// The number of senders.
        fn sender_strong_count(&self) -> usize;
        /// The number of weak senders.
        fn sender_weak_count(&self) -> usize;
        /// Whether every sender is gone.
        fn is_closed(&self) -> bool;
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

impl<T: Clone> Receiver<T> {
    /// A new receiver, for the values sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self(self.0.resubscribe())
    }

    forward! {
        /// Waits for the next value. It is cancel-safe.
        async fn recv(&mut self) -> Result<T, error::RecvError>;
        /// Takes the next value if there is one.
        fn try_recv(&mut self) -> Result<T, error::TryRecvError>;
        /// [`recv`](Self::recv) for synchronous code.
        blocking fn blocking_recv(&mut self) -> Result<T, error::RecvError>;
    }
}
