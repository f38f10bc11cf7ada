//! A few workers share one channel of jobs, and report on another.
//!
//! Run with `cargo run --example worker_pool`.

use gpm::sync::chan::{self, Receiver, Sender};
use gpm::time::{Duration, sleep};

const WORKERS: usize = 3;
const JOBS: u64 = 9;

struct Report {
    worker: usize,
    job: u64,
    square: u64,
}

#[gpm::main]
async fn main() {
    // A small capacity holds the producer back when the workers fall behind.
    let (jobs, queue) = chan::bounded(WORKERS);
    let (reports, results) = chan::bounded(WORKERS);

    for id in 0..WORKERS {
        gpm::spawn(worker(id, queue.clone(), reports.clone()));
    }
    // A channel closes with its last sender, so only the workers may keep one.
    drop(reports);

    gpm::spawn(async move {
        for job in 1..=JOBS {
            jobs.send(job).await.expect("the workers outlive the jobs");
        }
    });

    while let Some(Report { worker, job, square }) = results.recv().await {
        println!("worker {worker}: {job} squared is {square}");
    }
}

/// Works until the jobs run out, or until nobody wants the results.
async fn worker(id: usize, jobs: Receiver<u64>, reports: Sender<Report>) {
    while let Some(job) = jobs.recv().await {
        // Stands for a request to another service.
        sleep(Duration::from_millis(10 * job)).await;
        if reports.send(Report { worker: id, job, square: job * job }).await.is_err() {
            return;
        }
    }
}
