//! A channel for one value.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use gpm::__private::located;
use real_tokio::sync::oneshot as real;
pub use real_tokio::sync::oneshot::error;

use super::wrap::{blocking, receive};
use crate::budget::charge;

/// Makes a channel.
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = real::channel();
    (Sender(sender), Receiver(receiver))
}

/// The sending half of a [`channel`].
pub struct Sender<T>(real::Sender<T>);

/// The receiving half of a [`channel`]: a future that is cancel-safe if awaited by `&mut`.
pub struct Receiver<T>(real::Receiver<T>);

same_traits!([T] Sender<T> => real::Sender<T>: Debug);
same_traits!([T] Receiver<T> => real::Receiver<T>: Debug);

impl<T> Sender<T> {
    /// Sends `value`, or gives it back if the receiver has closed.
    pub fn send(self, value: T) -> Result<(), T> {
        self.0.send(value)
    }

    /// Waits until the receiver is closed or dropped. It is cancel-safe.
    #[track_caller]
    pub fn closed(&mut self) -> impl Future<Output = ()> {
        located(async move {
            poll_fn(|cx| self.poll_closed(cx)).await;
        })
    }

    /// The poll form of [`closed`](Self::closed).
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        charge(cx, |cx| self.0.poll_closed(cx))
    }

    forward! {
        /// Whether the receiver is closed or dropped.
        fn is_closed(&self) -> bool;
    }
}

impl<T> Receiver<T> {
    forward! {
        /// Refuses a value that has not been sent yet.
        fn close(&mut self);
        /// Whether it has given its result, and must not be polled again.
        fn is_terminated(&self) -> bool;
        /// Whether no value is waiting.
        fn is_empty(&self) -> bool;
        /// Takes the value if it has been sent.
        fn try_recv(&mut self) -> Result<T, error::TryRecvError>;
    }

    /// Waits for the value in synchronous code.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, error::RecvError> {
        blocking(|| self.0.blocking_recv())
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, error::RecvError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        receive(cx, |cx| Pin::new(&mut self.0).poll(cx))
    }
}
