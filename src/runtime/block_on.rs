//! Drives one future on the calling thread, which runs no G, so no stuck task can hold it up.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::g::budget;

/// How long the thread spins before it parks. A task that it has just spawned is often done by then.
const SPIN: Duration = Duration::from_micros(20);

/// It spins only if its last wait, with the wake that ended it, was shorter than this.
const SHORT_WAIT: Duration = Duration::from_micros(100);

/// The flag is the truth. The thread's own token can be taken by any other code that parks.
struct Signal {
    is_woken: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Release) {
            self.thread.unpark();
        }
    }
}

impl Signal {
    fn take(&self) -> bool {
        self.is_woken.load(Relaxed) && self.is_woken.swap(false, Acquire)
    }

    /// Gives the time that it took.
    fn wait(&self, spin: Duration) -> Duration {
        let started = Instant::now();
        while !self.take() {
            if started.elapsed() < spin { std::hint::spin_loop() } else { thread::park() }
        }
        started.elapsed()
    }
}

pub(super) fn drive<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    let signal = Arc::new(Signal { is_woken: AtomicBool::new(false), thread: thread::current() });
    let waker = Waker::from(Arc::clone(&signal));
    let mut cx = Context::from_waker(&waker);
    let mut last_wait = Duration::MAX;
    loop {
        if let Poll::Ready(output) = budget::fresh(|| future.as_mut().poll(&mut cx)) {
            return output;
        }
        if !signal.take() {
            last_wait = signal.wait(if last_wait < SHORT_WAIT { SPIN } else { Duration::ZERO });
        }
    }
}
