//! A meeting point for a fixed number of tasks.

use gpm::__private::located_as;
use gpm::inspect::Wait;
use real_tokio::sync as real;

use super::BarrierWaitResult;

/// Holds tasks until enough of them wait, and then starts over.
pub struct Barrier(real::Barrier);

same_traits!([] Barrier => real::Barrier: Debug);

impl Barrier {
    /// A barrier for `tasks` at a time. Zero counts as one.
    pub fn new(tasks: usize) -> Self {
        Self(real::Barrier::new(tasks))
    }

    /// Waits for the others. It is not cancel-safe: the caller still counts as arrived.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = BarrierWaitResult> {
        located_as(Wait::Barrier, self.0.wait())
    }
}
