//! Spending gpm's budget on the real Tokio's operations. Its own has no effect without its runtime.

use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};

/// Polls `operation` if the budget allows, and spends one unit if it completes.
#[inline]
pub(crate) fn charge<T>(
    cx: &mut Context<'_>,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let unit = ready!(gpm::task::coop::poll_proceed(cx));
    let output = ready!(operation(cx));
    unit.made_progress();
    Poll::Ready(output)
}

/// Spends one unit for a guard or permit, holding it through the yield if none is left.
///
/// Waiters are served in turn, so these are paid for afterwards: a task that yielded before it
/// joined the queue would be overtaken.
#[inline]
pub(crate) fn charge_for<T>(taken: T) -> ChargeFor<T> {
    ChargeFor(Some(Mutex::new(taken)))
}

/// The mutex is never locked. It keeps the future `Sync`, as Tokio's is, when a guard is not.
pub(crate) struct ChargeFor<T>(Option<Mutex<T>>);

impl<T> Unpin for ChargeFor<T> {}

impl<T> Future for ChargeFor<T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        charge(cx, |_| {
            let taken = self.0.take().and_then(|taken| taken.into_inner().ok());
            Poll::Ready(taken.expect("it is not polled after it ends"))
        })
    }
}
