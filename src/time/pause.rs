//! Virtual time, for tests.

use std::time::Duration;

use crate::base::clock;
use crate::driver::timer::VirtualClock;
use crate::runtime::Handle;

#[track_caller]
fn change_clock(name: &str, change: impl FnOnce(&VirtualClock) -> bool, refusal: &str) {
    let handle = Handle::try_current().ok();
    let Some(sched) = handle.as_ref().and_then(|handle| handle.sched().current_thread()) else {
        panic!(
            "`time::{name}` needs a `current_thread` runtime, as of `#[gpm::test(current_thread)]`"
        );
    };
    assert!(change(&sched.clock), "{refusal}");
    sched.rouse();
}

/// Stops the current runtime's clock.
///
/// From then on [`Instant::now`](super::Instant::now) stands still, until every task waits: then
/// it jumps to the next timer. It does not jump while a blocking job runs. `std`'s clock goes on.
///
/// # Panics
///
/// If the runtime is not a [`current_thread`](crate::runtime::Builder::current_thread) one, or is
/// paused already.
///
/// ```
/// use gpm::time::{Duration, Instant, pause, sleep};
///
/// gpm::runtime::Builder::current_thread().build().unwrap().block_on(async {
///     pause();
///     let start = Instant::now();
///     sleep(Duration::from_secs(3600)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(3600));
/// });
/// ```
#[track_caller]
pub fn pause() {
    change_clock("pause", |clock| clock.set_paused(true), "time is already frozen");
}

/// Lets a paused clock run on from where it stands.
///
/// # Panics
///
/// If it is not paused.
#[track_caller]
pub fn resume() {
    change_clock("resume", |clock| clock.set_paused(false), "time is not frozen");
}

/// Moves a paused clock on by `duration` in one step, and yields once.
///
/// The tasks whose timers that passes are woken, but need not have run when this returns; `sleep`
/// waits for that. It is not cancel-safe: the clock moves at the first poll.
///
/// # Panics
///
/// If the clock is not paused.
pub async fn advance(duration: Duration) {
    let step =
        |clock: &VirtualClock| clock.advance(|now| now.saturating_add(clock::span(duration)));
    change_clock("advance", step, "time is not frozen");
    crate::task::yield_now().await;
}
