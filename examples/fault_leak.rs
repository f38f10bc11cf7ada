//! A program whose tasks pile up. `docs/inspect.md` walks through it.
//!
//! Run with `GPM_DEBUG=schedtrace=250 cargo run --example fault_leak`.

use gpm::runtime::Handle;
use gpm::time::{Duration, interval, sleep};

async fn serve_request() {
    // The fault: dropping the handle detaches the task. It should be aborted at the end.
    let _heartbeat = gpm::spawn(async {
        loop {
            sleep(Duration::from_secs(30)).await;
        }
    });
    sleep(Duration::from_millis(2)).await;
}

#[gpm::main(procs = 2)]
async fn main() {
    let mut arrivals = interval(Duration::from_millis(10));
    for _ in 0..90 {
        arrivals.tick().await;
        for _ in 0..100 {
            gpm::spawn(serve_request());
        }
    }
    sleep(Duration::from_millis(50)).await;
    print!("{}", Handle::current().dump());
}
