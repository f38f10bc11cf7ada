//! Spawn a few tasks, and wait for their results.
//!
//! Run with `cargo run --example hello`.

use gpm::task::JoinError;
use gpm::time::{Duration, sleep};

// Builds a runtime with one P for each CPU, and shuts it down when `main` returns.
#[gpm::main]
async fn main() -> Result<(), JoinError> {
    let mut tasks = Vec::new();
    for n in 1..=3 {
        // A task starts at once, like a goroutine: nothing needs to await it first.
        tasks.push(gpm::spawn(async move {
            // Sleeping suspends this task. Its thread runs other tasks meanwhile.
            sleep(Duration::from_millis(100 * n)).await;
            println!("hello from task {}", gpm::task::id());
            n * n
        }));
    }

    let mut sum = 0;
    for task in tasks {
        // The result is an error if the task panicked or was aborted.
        sum += task.await?;
    }
    println!("1 + 4 + 9 = {sum}");
    Ok(())
}
