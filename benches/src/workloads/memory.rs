//! The memory that tasks hold, and give back.

use std::future::pending;
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;

use super::harness::Latch;
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};
use crate::usage::{live_heap_bytes, resident_bytes};

/// Time for the workers to free the last tasks and go idle.
const SETTLE: Duration = Duration::from_millis(100);

/// The tasks are detached and wait on nothing, so that only the runtime's own memory counts.
pub fn waiting_tasks<R: Runtime>(rt: &R, params: Params) -> Sample {
    let started = Latch::leak();
    started.set(params.size);
    rt.run(async move {
        let before = resident_bytes();
        for _ in 0..params.size {
            R::detach(async move {
                started.count_down();
                pending::<()>().await;
            });
        }
        started.wait().await;
        Sample::of("bytes", (resident_bytes() - before) / params.size as f64)
    })
}

/// All the tasks are alive at once before any ends, which grows every table to its peak.
pub fn heap_left_over<R: Runtime>(rt: &R, params: Params) -> Sample {
    let latch = Latch::leak();
    rt.run(async {});
    let before = live_heap_bytes();
    rt.run(async move {
        latch.set(params.size);
        let spawn_waiter = |_| {
            let (release, released) = oneshot::channel();
            R::detach(async move {
                latch.count_down();
                released.await.expect("the root releases every task");
                latch.count_down();
            });
            release
        };
        let waiters: Vec<_> = (0..params.size).map(spawn_waiter).collect();
        latch.wait().await;

        latch.set(params.size);
        for release in waiters {
            release.send(()).expect("the task waits");
        }
        latch.wait().await;
    });
    thread::sleep(SETTLE);
    Sample::of("MB", (live_heap_bytes() - before) / 1e6)
}
