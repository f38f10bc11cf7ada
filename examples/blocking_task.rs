//! What happens to other tasks when one blocks its thread.
//!
//! Run with `cargo run --example blocking_task`.

use gpm::runtime::{Builder, Runtime};
use gpm::task::{block_in_place, spawn_blocking};
use gpm::time::{Duration, Instant};
use std::{io, thread};

/// Stands for a synchronous database driver, a contended lock or a slow disk.
fn blocking_call() {
    thread::sleep(Duration::from_millis(300));
}

fn main() -> io::Result<()> {
    // A thread needs a P to run tasks. With only one, whoever holds it could stall everyone.
    let runtime = Builder::new().procs(1).build()?;

    // Best when you know that a call blocks: it runs on a pool thread, which needs no P.
    measure("spawn_blocking", &runtime, async {
        spawn_blocking(blocking_call).await.unwrap();
    });

    // For a call that borrows from the task: it stays on this thread, and the P moves to another.
    measure("block_in_place", &runtime, async {
        block_in_place(blocking_call);
    });

    // A call that nobody declared. The monitor thread, sysmon, notices and moves the P itself.
    measure("undeclared", &runtime, async { blocking_call() });

    // The same without that safety net: the other task waits for the whole call.
    let unguarded = Builder::new().procs(1).max_retaken_threads(0).build()?;
    measure("undeclared, retaking off", &unguarded, async {
        blocking_call();
    });
    Ok(())
}

/// Starts `blocker`, then times how long another task takes to get its turn.
fn measure(label: &str, runtime: &Runtime, blocker: impl Future<Output = ()> + Send + 'static) {
    runtime.block_on(async {
        let blocker = gpm::spawn(blocker);
        gpm::time::sleep(Duration::from_millis(10)).await;
        let status = blocker.status();

        let spawned = Instant::now();
        let waited = gpm::spawn(async move { spawned.elapsed() }).await.unwrap();
        println!("{label:>24}: the blocker is {status:?}; another task waited {waited:.1?}");
        blocker.await.unwrap();
    });
}
