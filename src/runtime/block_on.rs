//! Drives one future on the calling thread, which runs no G, so no stuck task can hold it up.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::g::budget;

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

pub(super) fn drive<F: Future>(mut future: Pin<&mut F>) -> F::Output {
    let signal = Arc::new(Signal { is_woken: AtomicBool::new(false), thread: thread::current() });
    let waker = Waker::from(Arc::clone(&signal));
    let mut cx = Context::from_waker(&waker);
    loop {
        if let Poll::Ready(output) = budget::fresh(|| future.as_mut().poll(&mut cx)) {
            return output;
        }
        while !signal.is_woken.swap(false, Acquire) {
            thread::park();
        }
    }
}
