//! Wakers that sysmon has collected, but must not call: they are user code, and may block.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::base::clock::{NEVER, Nanos};
use crate::base::sync::{AtomicU64, Mutex};

pub(super) struct Deferred {
    /// When the oldest came; `NEVER` if there is none. It is written under the lock.
    since: AtomicU64,
    wakers: Mutex<Vec<Waker>>,
}

impl Default for Deferred {
    fn default() -> Self {
        Self { since: AtomicU64::new(NEVER), wakers: Mutex::default() }
    }
}

impl Deferred {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.since() == NEVER
    }

    #[inline]
    pub(super) fn since(&self) -> Nanos {
        self.since.load(Relaxed)
    }

    pub(super) fn push(&self, waker: Waker, now: Nanos) {
        let mut wakers = self.wakers.lock();
        wakers.push(waker);
        self.since.store(self.since().min(now), Relaxed);
    }

    #[inline]
    pub(super) fn take(&self, woken: &mut Vec<Waker>) {
        if !self.is_empty() {
            let mut wakers = self.wakers.lock();
            woken.append(&mut wakers);
            self.since.store(NEVER, Relaxed);
        }
    }
}
