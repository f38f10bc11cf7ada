//! The cooperative budget: a poll may complete only so many operations before it must yield.
//!
//! Without it a loop over an always-ready socket would never return to the scheduler, and the
//! `timeout` or `abort` around it would never get a turn.

use std::cell::Cell;
use std::task::{Context, Poll};

use crate::base::sync::per_thread;

/// Operations in one poll: enough to hide the cost of yielding, few enough to stay fair.
const OPERATIONS: i32 = 128;

/// Refusals in one poll after which the budget is refilled. So many mean that the task is not
/// getting back to the scheduler, as under a foreign `block_on`, and would spin for ever.
const REFUSALS: i32 = 256;

const UNLIMITED: i32 = i32::MAX;

per_thread! {
    /// Operations left, or below zero the refusals so far.
    static LEFT: Cell<i32> = Cell::new(UNLIMITED);
}

/// Runs one poll with a full budget.
#[inline]
pub(crate) fn fresh<R>(poll: impl FnOnce() -> R) -> R {
    with(OPERATIONS, poll)
}

/// Runs `code` with no limit.
#[inline]
pub(crate) fn unlimited<R>(code: impl FnOnce() -> R) -> R {
    with(UNLIMITED, code)
}

#[inline]
fn with<R>(budget: i32, code: impl FnOnce() -> R) -> R {
    struct Restore(i32);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            LEFT.with(|left| left.set(self.0));
        }
    }
    let _outer = Restore(LEFT.with(|left| left.replace(budget)));
    code()
}

#[inline]
pub(crate) fn has_remaining() -> bool {
    LEFT.with(Cell::get) > 0
}

/// `Pending`, with the task already woken, if the budget is spent.
#[inline]
pub(crate) fn poll_allowance(cx: &Context<'_>) -> Poll<()> {
    if has_remaining() { Poll::Ready(()) } else { refuse(cx) }
}

#[cold]
fn refuse(cx: &Context<'_>) -> Poll<()> {
    LEFT.with(|left| left.set(if left.get() > -REFUSALS { left.get() - 1 } else { OPERATIONS }));
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Counts one completed operation.
#[inline]
pub(crate) fn spend() {
    LEFT.with(|left| {
        if (1..UNLIMITED).contains(&left.get()) {
            left.set(left.get() - 1);
        }
    });
}

/// Polls an operation if the budget allows, and charges for it if it completes, errors included.
#[inline]
pub(crate) fn charge<T>(
    cx: &mut Context<'_>,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    std::task::ready!(poll_allowance(cx));
    let polled = operation(cx);
    if polled.is_ready() {
        spend();
    }
    polled
}
