//! Ends the poller's wait when the earliest timer is due.
//!
//! The alarm only ever moves earlier, until it has rung and a thread is about to wait again. So
//! arming a timer costs a system call only if the poller would otherwise sleep past it, and
//! cancelling one never does: the alarm rings once for nothing.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

#[cfg(all(test, gpm_loom))]
use super::models::kernel::{self as mio, PollTimer};
use crate::base::clock::{self, NEVER, Nanos};
use crate::base::sync::{AtomicU64, Mutex, fence};
#[cfg(not(all(test, gpm_loom)))]
use crate::sys::PollTimer;

pub(crate) struct Alarm {
    /// Written only under the lock. Once in the past, it stays so until the next wait.
    rings_at: AtomicU64,
    timer: Mutex<Timer>,
}

struct Timer {
    system: PollTimer,
    /// The next wait must not block.
    is_interrupted: bool,
}

impl Alarm {
    pub(super) fn new(
        registry: &mio::Registry,
        token: mio::Token,
        interrupt: &Arc<mio::Waker>,
    ) -> Self {
        let system = PollTimer::new(registry, token, interrupt);
        let timer = Mutex::new(Timer { system, is_interrupted: false });
        Self { rings_at: AtomicU64::new(NEVER), timer }
    }

    /// Called after publishing `deadline` as the time by which some P's timers need a thread.
    #[inline]
    pub(crate) fn ring_by(&self, deadline: Nanos) {
        // Pairs with the fence in `prepare_to_wait`: it sees the deadline, or this sees its reset.
        fence(SeqCst);
        if deadline < self.rings_at.load(Relaxed) {
            self.advance(&mut self.timer.lock(), deadline, clock::now());
        }
    }

    /// Ends the current wait or the next, for a poller whose own way of doing so is refused.
    #[cold]
    pub(super) fn interrupt(&self) {
        let mut timer = self.timer.lock();
        timer.is_interrupted = true;
        self.advance(&mut timer, 0, 0);
    }

    #[cfg(all(test, gpm_loom))]
    pub(super) fn rings_at(&self) -> Nanos {
        self.rings_at.load(Relaxed)
    }

    fn advance(&self, timer: &mut Timer, deadline: Nanos, now: Nanos) {
        if deadline < self.rings_at.load(Relaxed) {
            self.rings_at.store(deadline, Relaxed);
            timer.system.set(Duration::from_nanos(deadline.saturating_sub(now)));
        }
    }

    /// Sets the alarm for a blocking poll, and gives that poll's timeout.
    pub(super) fn prepare_to_wait(&self, earliest: impl FnOnce() -> Nanos) -> Option<Duration> {
        let mut timer = self.timer.lock();
        let now = clock::now();
        if self.rings_at.load(Relaxed) <= now {
            self.rings_at.store(NEVER, Relaxed);
        }
        fence(SeqCst);
        let earliest = earliest();
        if mem::take(&mut timer.is_interrupted) || earliest <= now {
            return Some(Duration::ZERO);
        }
        self.advance(&mut timer, earliest, now);
        match self.rings_at.load(Relaxed) {
            NEVER => None,
            rings_at => timer.system.poll_timeout(Duration::from_nanos(rings_at - now)),
        }
    }
}
