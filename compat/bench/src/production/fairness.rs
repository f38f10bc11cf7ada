//! How evenly an overloaded runtime shares its workers.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::tasks::{compute, run_all};

const WORK: Duration = Duration::from_millis(2);
const PAUSE: Duration = Duration::from_millis(5);
const MEAN_TURNS: usize = 5;

/// The tasks draw on one supply of turns, so the machine's speed does not decide when the count ends.
pub fn turns(runtime: &Runtime, tasks: usize) {
    let (taken, total) = (Arc::new(AtomicUsize::new(0)), tasks * MEAN_TURNS);
    let task = |taken: Arc<AtomicUsize>| async move {
        let mut turns = 0;
        while taken.fetch_add(1, Relaxed) < total {
            turns += 1;
            compute(WORK);
            sleep(PAUSE).await;
        }
        turns
    };
    let mut turns = runtime.block_on(run_all((0..tasks).map(|_| task(taken.clone()))));
    assert_eq!(turns.iter().sum::<usize>(), total);
    turns.sort();
    // This is `inf` if some task had no turn.
    println!("spread {:.3}", turns[tasks - 1] as f64 / turns[0] as f64);
}
