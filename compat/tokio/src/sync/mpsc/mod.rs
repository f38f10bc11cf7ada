//! Queues with many senders and one receiver.

/// The methods that both kinds of receiver have.
macro_rules! receiver_methods {
    () => {
        forward! {
            /// Waits for a value; `None` once the channel is closed and empty. It is cancel-safe.
            async fn recv(&mut self) -> Option<T>;
            /// Waits for values, and appends up to `limit` of them. It is cancel-safe.
            async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize;
            /// Takes a value if one is queued.
            fn try_recv(&mut self) -> Result<T, super::error::TryRecvError>;
            /// [`recv`](Self::recv) for synchronous code.
            blocking fn blocking_recv(&mut self) -> Option<T>;
            /// [`recv_many`](Self::recv_many) for synchronous code.
            blocking fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize;
            /// Refuses further values. Those in the queue can still be received.
            fn close(&mut self);
            /// Whether it was closed, or every sender is gone.
            fn is_closed(&self) -> bool;
            /// Whether no value is queued.
            fn is_empty(&self) -> bool;
            /// The number of queued values.
            fn len(&self) -> usize;
            /// The number of senders.
            fn sender_strong_count(&self) -> usize;
            /// The number of weak senders.
            fn sender_weak_count(&self) -> usize;
        }

        /// The poll form of [`recv`](Self::recv).
        pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
            $crate::sync::wrap::receive(cx, |cx| self.0.poll_recv(cx))
        }

        /// The poll form of [`recv_many`](Self::recv_many).
        pub fn poll_recv_many(
            &mut self,
            cx: &mut Context<'_>,
            buffer: &mut Vec<T>,
            limit: usize,
        ) -> Poll<usize> {
            $crate::sync::wrap::receive(cx, |cx| self.0.poll_recv_many(cx, buffer, limit))
        }
    };
}

/// The methods that both kinds of sender, and their weak forms, have.
macro_rules! sender_methods {
    ($sender:ident, $weak:ident) => {
        impl<T> $sender<T> {
            forward! {
                /// Waits until the receiver is closed or dropped. It is cancel-safe.
                async fn closed(&self) -> ();
                /// Whether the receiver is closed or dropped.
                fn is_closed(&self) -> bool;
                /// The number of senders.
                fn strong_count(&self) -> usize;
                /// The number of weak senders.
                fn weak_count(&self) -> usize;
            }

            /// Whether both belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.0.same_channel(&other.0)
            }

            /// A sender that does not keep the channel open.
            #[must_use]
            pub fn downgrade(&self) -> $weak<T> {
                $weak(self.0.downgrade())
            }
        }

        impl<T> $weak<T> {
            /// A sender, if another still exists.
            pub fn upgrade(&self) -> Option<$sender<T>> {
                self.0.upgrade().map($sender)
            }

            forward! {
                /// The number of senders.
                fn strong_count(&self) -> usize;
                /// The number of weak senders.
                fn weak_count(&self) -> usize;
            }
        }

        same_traits!([T] $sender<T> => real::$sender<T>: Clone, Debug);
        same_traits!([T] $weak<T> => real::$weak<T>: Clone, Debug);
    };
}

mod bounded;
pub mod error;
mod unbounded;

pub use bounded::{OwnedPermit, Receiver, Sender, WeakSender, channel};
pub use real_tokio::sync::mpsc::{Permit, PermitIterator};
pub use unbounded::{UnboundedReceiver, UnboundedSender, WeakUnboundedSender, unbounded_channel};
