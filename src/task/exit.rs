//! Go's `Goexit`.

use std::convert::Infallible;
use std::future::poll_fn;
use std::task::Poll;

use crate::g;

/// A combinator may poll it again in the same poll of its task, but never this often.
const POLLS_WITHOUT_RETURN: u32 = 1000;

/// Ends the calling task, from any depth of `async` calls, and runs its destructors. The joiner
/// gets an error for which [`is_exited`](super::JoinError::is_exited) is true.
///
/// It does not unwind, so it poisons no lock and cannot be caught. It is not cancel-safe: from
/// its first poll the task is ending, although the other branches of a `join!` or `select!` around
/// it still run until the task next waits.
///
/// # Panics
///
/// Outside a task, and inside a `block_on` in a task, which would never give control back.
///
/// ```
/// async fn check(allowed: bool) {
///     if !allowed {
///         gpm::task::exit().await;
///     }
/// }
///
/// # gpm::block_on(async {
/// let task = gpm::spawn(async {
///     check(false).await;
///     "not reached"
/// });
/// assert!(task.await.unwrap_err().is_exited());
/// # });
/// ```
pub async fn exit() -> ! {
    let mut polls = 0;
    let never: Infallible = poll_fn(|cx| {
        assert!(g::try_id().is_some(), "gpm::task::exit() was awaited outside a task");
        assert!(
            polls < POLLS_WITHOUT_RETURN,
            "gpm::task::exit() cannot end a task from inside a block_on"
        );
        polls += 1;
        g::note_exit();
        // So that a `block_on` comes back here instead of hanging.
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
    match never {}
}
