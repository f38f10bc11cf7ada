//! loom models of calling a sleeping thread to the queue. The OS refuses new threads here.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use loom::thread;

use super::{AtShutdown, Pool};
use crate::base::models::bounded;
use crate::base::sync::thread::{current, park};
use crate::g::{self, JoinHandle, Kind};
use crate::sched::{MultiThread, Sched};

/// A pool whose only thread has just started.
fn pool(keep_alive: Duration) -> (Arc<Pool>, thread::JoinHandle<()>) {
    let pool = Pool::new(Sched::MultiThread(MultiThread::new(1, Some(0), keep_alive).unwrap()), 1);
    pool.sched.arena.close();
    let mut state = pool.state.lock();
    (state.threads, state.is_one_on_its_way) = (1, true);
    drop(state);
    let its_pool = Arc::clone(&pool);
    (pool, thread::spawn(move || its_pool.work()))
}

fn admit(pool: &Arc<Pool>, job: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let (job, join) = g::create(&pool.sched.arena, Kind::Job, async { job() }, Location::caller());
    assert!(pool.admit(job, AtShutdown::Cancel));
    join
}

/// A lost call shows as loom's report of a deadlock.
#[test]
fn a_thread_on_its_way_to_sleep_hears_of_each_job_and_of_the_close() {
    bounded(3, || {
        let (pool, worker) = pool(Duration::MAX);
        for _ in 0..2 {
            let caller = current();
            admit(&pool, move || caller.unpark());
            park();
        }
        pool.close();
        worker.join().unwrap();
    });
}

#[test]
fn a_thread_that_is_called_as_it_retires_still_comes() {
    loom::model(|| {
        let (pool, worker) = pool(Duration::ZERO);
        let join = admit(&pool, || {});
        worker.join().unwrap();
        // If the thread had gone, the job has failed for want of another.
        assert!(join.now_or_never().is_some(), "the job waits for a thread that has retired");
        assert_eq!(pool.load(), (0, 0));
    });
}
