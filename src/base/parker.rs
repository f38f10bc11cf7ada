//! How one thread sleeps until another wakes it.
//!
//! `thread::park` will not do. Any code on the thread can take its token, and this code must not
//! take one that is meant for an executor further up the stack.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LazyLock};
use std::task::{RawWakerVTable, Wake, Waker};
use std::time::Instant;

use super::sync::{AtomicUsize, Condvar, Mutex};

const AWAKE: usize = 0;
const PARKED: usize = 1;
const WOKEN: usize = 2;

/// One thread at a time parks on it. Wakes that it has not taken yet count as one.
#[derive(Default)]
pub(crate) struct Parker {
    /// Release in a wake and Acquire where that is taken: the thread sees what its waker did.
    state: AtomicUsize,
    lock: Mutex<()>,
    woken: Condvar,
}

impl Parker {
    /// Tells whether no earlier wake was still to be taken.
    pub(crate) fn unpark(&self) -> bool {
        let before = self.state.swap(WOKEN, Release);
        if before == PARKED {
            // The thread holds the lock from its last look until it waits.
            drop(self.lock.lock());
            self.woken.notify_one();
        }
        before != WOKEN
    }

    #[inline]
    pub(crate) fn is_woken(&self) -> bool {
        self.state.load(Relaxed) == WOKEN
    }

    /// Takes a wake, if there is one.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.is_woken() && self.state.swap(AWAKE, Acquire) == WOKEN
    }

    /// Waits for a wake and takes it; `false` if `deadline` came first.
    pub(crate) fn park(&self, deadline: Option<Instant>) -> bool {
        if self.take() {
            return true;
        }
        let mut guard = self.lock.lock();
        if self.state.compare_exchange(AWAKE, PARKED, Relaxed, Relaxed).is_ok() {
            while !self.is_woken() {
                let left = deadline.map(|end| end.saturating_duration_since(Instant::now()));
                if left.is_some_and(|left| left.is_zero()) {
                    break;
                }
                guard = self.woken.wait(guard, left).0;
            }
        }
        self.state.swap(AWAKE, Acquire) == WOKEN
    }

    /// Whether `waker` is a clone of a parker's, and so never blocks. Rust does not promise a type
    /// only one table, so this may miss one.
    pub(crate) fn is_behind(waker: &Waker) -> bool {
        static TABLE: LazyLock<&RawWakerVTable> =
            LazyLock::new(|| Waker::from(Arc::new(Parker::default())).clone().vtable());
        ptr::eq(waker.vtable(), *TABLE)
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unpark();
    }
}
