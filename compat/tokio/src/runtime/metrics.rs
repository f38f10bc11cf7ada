//! Tokio's stable metrics. A worker is a P, whichever thread runs it.

use std::time::Duration;

use gpm::inspect::Usage;

/// A live view of a runtime's figures. The `worker_*` methods panic unless `worker` is below
/// [`num_workers`](Self::num_workers).
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) gpm::runtime::Handle);

impl RuntimeMetrics {
    /// The number of Ps.
    pub fn num_workers(&self) -> usize {
        self.0.procs()
    }

    /// Tasks that have not ended, without blocking jobs or those of a `LocalSet`.
    pub fn num_alive_tasks(&self) -> usize {
        gpm::__private::alive_tasks(&self.0)
    }

    /// Tasks in the global queue.
    pub fn global_queue_depth(&self) -> usize {
        self.0.metrics().global_queue_depth
    }

    /// The time for which `worker` has not been idle.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.usage(worker).busy
    }

    /// Times that `worker` went idle.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.usage(worker).parks
    }

    /// Times that `worker` went idle or left idle. It is odd while the worker is idle.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        let usage = self.usage(worker);
        2 * usage.parks - u64::from(usage.is_parked)
    }

    #[track_caller]
    fn usage(&self, worker: usize) -> Usage {
        self.0.usage(worker).expect("`worker` must be below `num_workers()`")
    }
}
