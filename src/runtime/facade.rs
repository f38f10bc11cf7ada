//! What the Tokio facade needs from a runtime, where Tokio's promise is not gpm's.

use super::block_on::Drives;
use super::{Builder, Handle, box_if_large};

/// As [`Handle::block_on`], but it leaves a one-thread runtime's tasks to `Runtime::block_on`.
#[track_caller]
pub fn block_on_without_driving<F: Future>(handle: &Handle, future: F) -> F::Output {
    box_if_large!(future: F, Box::pin => handle.block_on_unboxed(Drives::IfNested, future))
}

/// Makes `max_blocking_threads` the bound on all threads beyond the Ps, even if nothing gets on.
pub fn bound_threads_strictly(builder: &mut Builder) {
    builder.is_bound_strict = true;
}

/// The tasks that have not ended, without blocking jobs and with those of a `LocalRuntime`.
pub fn alive_tasks(handle: &Handle) -> usize {
    crate::inspect::alive_tasks(handle.sched())
}
