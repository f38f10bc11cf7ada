//! The queue whose senders never wait.

use std::task::{Context, Poll};

use real_tokio::sync::mpsc as real;

use super::error::SendError;

/// Makes a channel that only memory limits.
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let (sender, receiver) = real::unbounded_channel();
    (UnboundedSender(sender), UnboundedReceiver(receiver))
}

/// The sending half of an [`unbounded_channel`].
pub struct UnboundedSender<T>(real::UnboundedSender<T>);

/// An [`UnboundedSender`] that does not keep the channel open.
pub struct WeakUnboundedSender<T>(real::WeakUnboundedSender<T>);

/// The receiving half of an [`unbounded_channel`].
pub struct UnboundedReceiver<T>(real::UnboundedReceiver<T>);

sender_methods!(UnboundedSender, WeakUnboundedSender);
same_traits!([T] UnboundedReceiver<T> => real::UnboundedReceiver<T>: Debug);

impl<T> UnboundedSender<T> {
    forward! {
        /// Queues `value`, or gives it back if the receiver has closed.
        fn send(&self, value: T) -> Result<(), SendError<T>>;
    }
}

impl<T> UnboundedReceiver<T> {
    receiver_methods!();
}
