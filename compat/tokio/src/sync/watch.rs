//! A channel that keeps only its latest value.

use real_tokio::sync::watch as real;
pub use real_tokio::sync::watch::{Ref, error};

/// Makes a channel whose first value counts as seen.
pub fn channel<T>(first: T) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = real::channel(first);
    (Sender(sender), Receiver(receiver))
}

/// The sending half of a [`channel`].
#[derive(Default)]
pub struct Sender<T>(real::Sender<T>);

/// The receiving half of a [`channel`].
pub struct Receiver<T>(real::Receiver<T>);

same_traits!([T] Sender<T> => real::Sender<T>: Clone, Debug);
same_traits!([T] Receiver<T> => real::Receiver<T>: Clone, Debug);

impl<T> Sender<T> {
    /// A channel with no receiver yet.
    pub fn new(first: T) -> Self {
        Self(real::Sender::new(first))
    }

    forward! {
        /// Replaces the value, unless there is no receiver.
        fn send(&self, value: T) -> Result<(), error::SendError<T>>;
        /// Replaces the value, even with no receiver, and gives the old one.
        fn send_replace(&self, value: T) -> T;
        /// The latest value. Sends wait while it is borrowed.
        fn borrow(&self) -> Ref<'_, T>;
        /// Whether every receiver is gone.
        fn is_closed(&self) -> bool;
        /// Waits until every receiver is gone. It is cancel-safe.
        async fn closed(&self) -> ();
        /// The number of receivers.
        fn receiver_count(&self) -> usize;
        /// The number of senders.
        fn sender_count(&self) -> usize;
    }

    /// Changes the value in place, and tells the receivers.
    pub fn send_modify<F: FnOnce(&mut T)>(&self, modify: F) {
        self.0.send_modify(modify);
    }

    /// Changes the value in place, and tells the receivers if `modify` gives true.
    pub fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        self.0.send_if_modified(modify)
    }

    /// A new receiver, which has seen the latest value.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver(self.0.subscribe())
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

impl<T> Receiver<T> {
    forward! {
        /// The latest value. Sends wait while it is borrowed.
        fn borrow(&self) -> Ref<'_, T>;
        /// As [`borrow`](Self::borrow), and marks the value as seen.
        fn borrow_and_update(&mut self) -> Ref<'_, T>;
        /// Whether the value is unseen; an error if every sender is gone.
        fn has_changed(&self) -> Result<bool, error::RecvError>;
        /// Whether every sender is gone.
        fn is_closed(&self) -> bool;
        /// Marks the value as unseen.
        fn mark_changed(&mut self);
        /// Marks the value as seen.
        fn mark_unchanged(&mut self);
        /// Waits for an unseen value, and marks it as seen. It is cancel-safe.
        async fn changed(&mut self) -> Result<(), error::RecvError>;
        /// Waits for a value that passes `test`. It is cancel-safe.
        async fn wait_for(&mut self, test: impl FnMut(&T) -> bool)
            -> Result<Ref<'_, T>, error::RecvError>;
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}
