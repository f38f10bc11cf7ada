//! Handlers that block their thread without saying so. `docs/inspect.md` walks through it.
//!
//! Run with `GPM_DEBUG=blocking=10 cargo run --example fault_blocking`. Add `GPM_TRACE=out.json`
//! for a timeline.

use gpm::runtime::Handle;
use gpm::task::Builder;
use gpm::time::{Duration, Instant, sleep};
use std::{io, thread};

/// Stands for a synchronous database driver.
fn query() {
    thread::sleep(Duration::from_millis(50));
}

/// Stands for a password hash.
fn hash() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(80) {}
}

#[gpm::main(procs = 2)]
async fn main() -> io::Result<()> {
    for request in 0..4 {
        let name = format!("GET /orders/{request}");
        Builder::new().name(&name).spawn(async { query() })?.await?;
        gpm::spawn(sleep(Duration::from_millis(5))).await?;
    }
    Builder::new().name("POST /login").spawn(async { hash() })?.await?;

    // These are counted even with no switch set.
    for (site, retakes) in Handle::current().metrics().retakes_by_site {
        println!("{retakes} retakes from tasks spawned at {}:{}", site.file(), site.line());
    }
    Ok(())
}
