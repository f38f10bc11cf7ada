//! Drives one future on the calling thread. That thread runs no G, so no stuck task can hold it up,
//! unless the runtime has no other.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crate::base::sync::thread::{self, Thread};
use crate::base::sync::{AtomicBool, MODEL};
use crate::g::budget;
use crate::sched::{DEADLOCK_PATIENCE, Driver, Sched};
use crate::sys;
use crate::trace::{self, What};

/// How long the thread spins before it parks. A task that it has just spawned is often done by then.
const SPIN: Duration = Duration::from_micros(if MODEL { 0 } else { 20 });

/// It spins only if its last wait, with the wake that ended it, was shorter than this.
const SHORT_WAIT: Duration = Duration::from_micros(100);

/// Only in a sleep shorter than this does the second wake-up matter.
const SHORT_SLEEP: Duration = Duration::from_millis(2);

thread_local! {
    static NEXT_TIMER: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The flag is the truth. The thread's own token can be taken by any other code that parks.
struct Signal {
    /// Release in a wake and Acquire in `take`: the next poll sees what the waker did.
    is_woken: AtomicBool,
    thread: Thread,
    /// A one-thread runtime, in whose poller the thread may be waiting.
    solo: Option<Weak<Sched>>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Release) {
            self.thread.unpark();
            if let Some(sched) = self.solo.as_ref().and_then(Weak::upgrade) {
                sched.rouse_driver();
            }
        }
    }
}

impl Signal {
    fn take(&self) -> bool {
        self.is_woken.load(Relaxed) && self.is_woken.swap(false, Acquire)
    }

    fn run_tasks_until_woken<'s>(&self, sched: &'s Sched, driver: &mut Option<Driver<'s>>) {
        loop {
            match driver {
                Some(driver) => {
                    if driver.run_until(|| self.is_woken.load(Relaxed)).is_err() {
                        panic!(
                            "deadlock: every task waits, no timer, socket or blocking job can wake \
                             one, and no thread has for {DEADLOCK_PATIENCE:?}. Besides the \
                             block_on future, these wait:\n{}",
                            sched.dump()
                        );
                    }
                }
                None => *driver = sched.try_drive(),
            }
            if self.take() {
                return;
            }
            if driver.is_none() {
                thread::park();
            }
        }
    }

    /// Waits for a wake or for `deadline`, and gives the time that it took.
    fn wait(&self, spin: Duration, deadline: Option<Instant>) -> Duration {
        let started = Instant::now();
        while !self.take() {
            let now = Instant::now();
            match deadline.map(|deadline| deadline.saturating_duration_since(now)) {
                Some(Duration::ZERO) => break,
                _ if now - started < spin => std::hint::spin_loop(),
                Some(left) if left < SHORT_SLEEP => sys::precisely(|| thread::park_timeout(left)),
                _ => thread::park(),
            }
        }
        started.elapsed()
    }
}

/// Tells a `block_on` around the caller, if there is one, when a timer is due. It then wakes by
/// itself, a thread's wake-up sooner than the poller could wake it.
#[inline]
pub(crate) fn expect_wake_at(deadline: Instant) {
    NEXT_TIMER.set(Some(NEXT_TIMER.get().map_or(deadline, |other| other.min(deadline))));
}

pub(super) fn drive<F: Future>(sched: &Arc<Sched>, mut future: Pin<&mut F>) -> F::Output {
    let solo = sched.is_solo().then(|| Arc::downgrade(sched));
    let signal =
        Arc::new(Signal { is_woken: AtomicBool::new(false), thread: thread::current(), solo });
    let waker = Waker::from(Arc::clone(&signal));
    let mut cx = Context::from_waker(&waker);
    let mut driver = sched.try_drive();
    let mut last_wait = Duration::MAX;
    loop {
        NEXT_TIMER.set(None);
        let slice = trace::is_on().then(|| trace::open(None, What::BlockOn));
        if let Poll::Ready(output) = budget::fresh(|| future.as_mut().poll(&mut cx)) {
            return output;
        }
        drop(slice);
        if sched.is_solo() {
            signal.run_tasks_until_woken(sched, &mut driver);
        } else if !signal.take() {
            let spin = if last_wait < SHORT_WAIT { SPIN } else { Duration::ZERO };
            last_wait = signal.wait(spin, NEXT_TIMER.get());
        }
    }
}
