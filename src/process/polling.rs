//! Waits for a child by asking again and again, where the system gives no event to wait for.

use std::future::poll_fn;
use std::io;
use std::process::{Child, ExitStatus};
use std::task::Poll;

use crate::base::clock;
use crate::runtime::context;
use crate::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Too short for a person to notice, and long enough to cost next to nothing.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A pause is the time waited so far divided by this, which bounds the lateness in proportion.
const PAUSE_DIVISOR: u32 = 8;

/// It arms its own timers, since `sleep` has no way to report a runtime that has shut down.
pub(super) async fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let started = Instant::now();
    let mut timer = None;
    poll_fn(|cx| {
        if let Some(status) = child.try_wait()? {
            return Poll::Ready(Ok(status));
        }
        let now = Instant::now();
        let pause = ((now - started) / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let (deadline, waker) = (clock::at((now + pause).into_std()), cx.waker().clone());
        let armed = context::current().sched().arm_timer(deadline, waker);
        timer = Some(armed.map_err(|_| crate::driver::netpoll::shut_down())?);
        Poll::Pending
    })
    .await
}
