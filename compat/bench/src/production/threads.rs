//! Loads that tempt a runtime to start threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{future, thread};

use tokio::runtime::Runtime;
use tokio::task;

use crate::tasks::{compute, run_all};
use crate::usage::print_peak_threads;

const LOCK_HELD: Duration = Duration::from_micros(200);
const LOCKS_EACH: usize = 15;

/// Long enough to start a thread for each of thousands of tasks before the first wakes.
const SLEEP_IN_PLACE: Duration = Duration::from_millis(300);

const SLOW_DESTRUCTOR: Duration = Duration::from_secs(1);

pub fn std_mutex(runtime: &Runtime, tasks: usize) {
    let count = Arc::new(Mutex::new(0));
    let task = |count: Arc<Mutex<usize>>| async move {
        for _ in 0..LOCKS_EACH {
            {
                let mut count = count.lock().unwrap();
                compute(LOCK_HELD);
                *count += 1;
            }
            task::yield_now().await;
        }
    };
    print_peak_threads(|| runtime.block_on(run_all((0..tasks).map(|_| task(count.clone())))));
    assert_eq!(*count.lock().unwrap(), tasks * LOCKS_EACH);
}

pub fn block_in_place(runtime: &Runtime, tasks: usize) {
    let task = |index| async move {
        task::block_in_place(|| {
            thread::sleep(SLEEP_IN_PLACE);
            index
        })
    };
    let outputs = print_peak_threads(|| runtime.block_on(run_all((0..tasks).map(task))));
    assert!(outputs.into_iter().eq(0..tasks));
}

static STARTED: AtomicUsize = AtomicUsize::new(0);
static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Resource {
    is_slow_to_drop: bool,
}

impl Resource {
    async fn hold_for_ever(self) {
        STARTED.fetch_add(1, Relaxed);
        future::pending().await
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        if self.is_slow_to_drop {
            thread::sleep(SLOW_DESTRUCTOR);
        }
        DROPPED.fetch_add(1, Relaxed);
    }
}

pub fn shutdown(runtime: Runtime, tasks: usize) {
    for number in 1..=tasks {
        runtime.spawn(Resource { is_slow_to_drop: number == tasks }.hold_for_ever());
    }
    while STARTED.load(Relaxed) < tasks {
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(DROPPED.load(Relaxed), 0);

    let started = Instant::now();
    print_peak_threads(|| drop(runtime));
    println!("ms {}", started.elapsed().as_millis());
    assert_eq!(DROPPED.load(Relaxed), tasks);
}
