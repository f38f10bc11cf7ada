//! Wait for several things at once: results, a heartbeat, and a deadline for the whole job.
//!
//! Run with `cargo run --example select_timeout`.

use gpm::task::JoinSet;
use gpm::time::{Duration, interval, sleep};
use std::pin::pin;

async fn search(replica: &'static str, latency_ms: u64) -> &'static str {
    sleep(Duration::from_millis(latency_ms)).await;
    replica
}

#[gpm::main]
async fn main() {
    let mut searches = JoinSet::new();
    searches.spawn(search("near", 50));
    searches.spawn(search("far", 250));
    searches.spawn(search("stuck", 60_000));

    // Made before the loop. A `sleep` inside the `select!` would start again on each turn.
    let mut deadline = pin!(sleep(Duration::from_millis(450)));
    let mut heartbeat = interval(Duration::from_millis(200));

    while !searches.is_empty() {
        // The branches that lose are dropped. These are cancel-safe, so nothing is missed.
        gpm::select! {
            Some(result) = searches.join_next() => match result {
                Ok(replica) => println!("{replica} answered"),
                Err(error) => println!("{error}"),
            },
            _ = heartbeat.tick() => println!("waiting for {}", searches.len()),
            () = &mut deadline => {
                println!("timed out; giving up on {}", searches.len());
                break;
            }
        }
    }

    // Dropping the set would abort the rest too. This also waits for their destructors.
    searches.shutdown().await;
}
