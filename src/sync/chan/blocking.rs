//! Runs an operation to its end on the calling thread.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::shared::{Operation, Shared};
use crate::base::Parker;
use crate::sched::block_in_place;

pub(super) fn complete<T, O: Operation<T>>(shared: &Shared<T>, mut op: O) -> O::Output {
    // A task keeps its P unless it really has to wait.
    if let Poll::Ready(output) = shared.with(|state, wakes| op.attempt(state, wakes)) {
        return output;
    }
    block_in_place(|| {
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(Arc::clone(&parker));
        loop {
            match shared.poll(&mut op, &waker) {
                Poll::Ready(output) => return output,
                Poll::Pending => _ = parker.park(None),
            }
        }
    })
}
