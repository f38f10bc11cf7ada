//! A million tasks alive at once. Each is one small heap cell with no stack of its own, so they
//! fit where a million threads would not.
//!
//! Run with `cargo run --release --example million_tasks`.

use futures::channel::oneshot;
use gpm::time::Instant;

const TASKS: u32 = 1_000_000;

#[gpm::main]
async fn main() {
    let start = Instant::now();

    // A chain: each task waits for a number from the one before, adds one, and passes it on.
    // The channel comes from `futures`; any channel that needs no runtime works on gpm.
    let (first, mut last) = oneshot::channel();
    for _ in 0..TASKS {
        let (output, next) = oneshot::channel();
        let input = std::mem::replace(&mut last, next);
        // Dropping the `JoinHandle` detaches the task; it keeps running.
        gpm::spawn(async move {
            let number: u32 = input.await.unwrap();
            output.send(number + 1).unwrap();
        });
    }
    println!("spawned {TASKS} tasks in {:.0?}", start.elapsed());

    // None can finish until the first gets its number.
    let start = Instant::now();
    first.send(0).unwrap();
    assert_eq!(last.await, Ok(TASKS));
    println!("passed a number through all of them in {:.0?}", start.elapsed());
}
