//! The timers of one P.
//!
//! They have a lock of their own, which is nearly always taken by the P's own thread. That lets
//! any thread cancel a timer whose task has moved, and fire those of an idle or stuck P.

mod queue;
mod virtual_clock;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::base::clock::{NEVER, Nanos};
use crate::base::sync::{AtomicU64, Mutex};
use crate::driver::netpoll::Alarm;
use queue::Queue;
pub(crate) use virtual_clock::VirtualClock;

/// Timers fired under one hold of the lock, so that a burst cannot starve the run queue.
const FIRE_BATCH: usize = 256;

#[repr(align(128))]
pub(crate) struct Timers {
    /// The queue's earliest deadline, readable without the lock.
    earliest: AtomicU64,
    queue: Mutex<Queue>,
    alarm: Arc<Alarm>,
    /// The clock that the deadlines are on, unless it is the real one.
    clock: Option<Arc<VirtualClock>>,
}

/// The runtime has shut down, and will fire no more timers.
pub(crate) struct Closed;

impl Timers {
    pub(crate) fn new(alarm: Arc<Alarm>, clock: Option<Arc<VirtualClock>>) -> Self {
        let queue = Mutex::new(Queue::new(clock.is_some()));
        Self { earliest: AtomicU64::new(NEVER), queue, alarm, clock }
    }

    #[inline]
    pub(crate) fn earliest(&self) -> Nanos {
        self.earliest.load(Relaxed)
    }

    pub(crate) fn count(&self) -> usize {
        self.queue.lock().len()
    }

    /// Changes the queue, and tells the poller if that brought the earliest deadline forward.
    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = self.queue.lock();
        let before = queue.earliest();
        let result = change(&mut queue);
        let after = queue.earliest();
        if after != before {
            self.earliest.store(after, Relaxed);
        }
        drop(queue);
        if after < before {
            // A driver that waits with its clock paused has to come and decide whether to jump.
            let on_virtual =
                |clock: &VirtualClock| if clock.is_paused() { 0 } else { clock.to_real(after) };
            self.alarm.ring_by(self.clock.as_deref().map_or(after, on_virtual));
        }
        result
    }

    pub(crate) fn arm(self: &Arc<Self>, deadline: Nanos, waker: Waker) -> Result<Timer, Waker> {
        let key = self.change(|queue| queue.insert(deadline, waker))?;
        Ok(Timer { timers: Arc::clone(self), key })
    }

    /// Collects the wakers of timers that are due, a batch at a time.
    pub(crate) fn fire(&self, now: Nanos, woken: &mut Vec<Waker>) {
        if self.earliest() <= now {
            self.change(|queue| {
                woken.extend(std::iter::from_fn(|| queue.pop_due(now)).take(FIRE_BATCH));
            });
        }
    }

    /// Wakes every timer's task, which then finds its timer [`Closed`].
    pub(crate) fn close(&self, woken: &mut Vec<Waker>) {
        self.change(|queue| {
            queue.close();
            woken.extend(std::iter::from_fn(|| queue.pop_due(NEVER)));
        });
    }
}

/// An armed timer. It wakes its waker once, never before the deadline. Dropping it cancels it.
pub(crate) struct Timer {
    timers: Arc<Timers>,
    key: usize,
}

impl Timer {
    #[inline]
    pub(crate) fn virtual_clock(&self) -> Option<&VirtualClock> {
        self.timers.clock.as_deref()
    }

    pub(crate) fn has_fired(&self) -> bool {
        self.timers.queue.lock().has_fired(self.key)
    }

    /// Moves the deadline; `false` if the timer has already woken its task.
    pub(crate) fn reset(&self, deadline: Nanos) -> bool {
        self.timers.change(|queue| {
            queue.reschedule(self.key, deadline);
            !queue.has_fired(self.key)
        })
    }

    /// Makes sure that `waker` is woken: as planned if the timer has it already, else at `deadline`.
    pub(crate) fn renew(&self, deadline: Nanos, waker: &Waker) -> Result<(), Closed> {
        if self.timers.queue.lock().will_wake(self.key, waker) {
            return Ok(());
        }
        // Cloning and dropping a waker are user code, so both stay outside the lock.
        let waker = waker.clone();
        let renewed = self.timers.change(|queue| queue.renew(self.key, deadline, waker));
        renewed.map(drop).map_err(|_| Closed)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        drop(self.timers.change(|queue| queue.remove(self.key)));
    }
}
