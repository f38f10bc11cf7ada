//! Runs an operation to its end on the calling thread.

use std::mem;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use super::shared::{Operation, Shared};
use crate::base::sync::{Condvar, Mutex};
use crate::sched::block_in_place;

pub(super) fn complete<T, O: Operation<T>>(shared: &Shared<T>, mut op: O) -> O::Output {
    // A task keeps its P unless it really has to wait.
    if let Poll::Ready(output) = shared.with(|state, wakes| op.attempt(state, wakes)) {
        return output;
    }
    block_in_place(|| {
        let signal = Arc::new(Signal::default());
        let waker = Waker::from(Arc::clone(&signal));
        loop {
            match shared.poll(&mut op, &waker) {
                Poll::Ready(output) => return output,
                Poll::Pending => signal.wait(),
            }
        }
    })
}

/// Not the thread's own parker, whose token may be meant for an executor further up the stack.
#[derive(Default)]
pub(super) struct Signal {
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Signal {
    pub(super) fn wait(&self) {
        let mut is_woken = self.is_woken.lock();
        while !mem::take(&mut *is_woken) {
            (is_woken, _) = self.woken.wait(is_woken, None);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock() = true;
        self.woken.notify_one();
    }
}
