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
use crate::g::{self, budget};
use crate::inspect::Dump;
use crate::sched::current_thread::{Core, DEADLOCK_PATIENCE};
use crate::sched::{CurrentThread, Sched};
use crate::trace::{self, What};

/// How long the thread spins before it parks. A task that it has just spawned is often done by then.
const SPIN: Duration = Duration::from_micros(if MODEL { 0 } else { 20 });

/// It spins only if its last wait, with the wake that ended it, was shorter than this.
const SHORT_WAIT: Duration = Duration::from_micros(100);

thread_local! {
    /// It has no destructor, so it is still there when the thread calls `exit`.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_in_block_on() -> bool {
    IS_INSIDE.get()
}

/// When the thread runs the Gs of a one-thread runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Drives {
    /// Ahead of the other two kinds, as in `Runtime::block_on`.
    First,
    /// While no other thread does or asks to.
    IfFree,
    /// Only where nothing else could end its wait: inside a `block_on` that drives, or in a task's
    /// destructor at shutdown.
    IfNested,
}

/// Puts back whether the thread was in an outer `block_on`.
struct Outer(bool);

impl Drop for Outer {
    fn drop(&mut self) {
        IS_INSIDE.set(self.0);
    }
}

/// The flag is the truth. The thread's own token can be taken by any other code that parks.
struct Signal {
    /// Release in a wake and Acquire in `take`: the next poll sees what the waker did.
    is_woken: AtomicBool,
    thread: Thread,
    /// A one-thread runtime, in whose poller the thread may be waiting.
    driven: Option<Weak<CurrentThread>>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Release) {
            self.thread.unpark();
            if let Some(sched) = self.driven.as_ref().and_then(Weak::upgrade) {
                sched.rouse();
            }
        }
    }
}

impl Signal {
    fn take(&self) -> bool {
        self.is_woken.load(Relaxed) && self.is_woken.swap(false, Acquire)
    }

    fn run_tasks_until_woken<'s>(
        &self,
        sched: &'s Arc<CurrentThread>,
        core: &mut Option<Core<'s>>,
    ) {
        loop {
            if core.is_none() {
                *core = sched.try_drive();
            }
            match core {
                Some(core) => {
                    if core.run_until(|| self.is_woken.load(Relaxed)).is_err() {
                        panic!(
                            "deadlock: every task waits, no timer, socket or blocking job can wake \
                             one, and no thread has for {DEADLOCK_PATIENCE:?}. Besides the \
                             block_on future, these wait:\n{}",
                            Dump::of(&Sched::CurrentThread(Arc::clone(sched)))
                        );
                    }
                }
                None if self.is_woken.load(Relaxed) => {}
                None => thread::park(),
            }
            // Before the future is polled again, since that poll may block.
            core.take_if(|core| core.must_give_way());
            if self.take() {
                return;
            }
        }
    }

    /// Waits for a wake, and gives the time that it took.
    fn wait(&self, spin: Duration) -> Duration {
        let started = Instant::now();
        while !self.take() {
            if started.elapsed() < spin { std::hint::spin_loop() } else { thread::park() }
        }
        started.elapsed()
    }
}

pub(super) fn drive<F: Future>(
    sched: &Sched,
    drives: Drives,
    mut future: Pin<&mut F>,
) -> F::Output {
    let is_nested =
        |one: &CurrentThread| one.is_driven_by_caller() || one.is_closed() && g::try_id().is_some();
    let to_drive =
        sched.current_thread().filter(|one| drives != Drives::IfNested || is_nested(one));
    let driven = to_drive.map(Arc::downgrade);
    let signal =
        Arc::new(Signal { is_woken: AtomicBool::new(false), thread: thread::current(), driven });
    let waker = Waker::from(Arc::clone(&signal));
    let mut cx = Context::from_waker(&waker);
    let _claim = to_drive.filter(|_| drives == Drives::First).map(|one| one.claim());
    let mut core = to_drive.and_then(|one| one.try_drive());
    let mut last_wait = Duration::MAX;
    let _outer = Outer(IS_INSIDE.replace(true));
    loop {
        let slice = trace::is_on().then(|| trace::open(None, What::BlockOn));
        if let Poll::Ready(output) = budget::fresh(|| future.as_mut().poll(&mut cx)) {
            return output;
        }
        drop(slice);
        if let Some(sched) = to_drive {
            signal.run_tasks_until_woken(sched, &mut core);
        } else if !signal.take() {
            let spin = if last_wait < SHORT_WAIT { SPIN } else { Duration::ZERO };
            last_wait = signal.wait(spin);
        }
    }
}
