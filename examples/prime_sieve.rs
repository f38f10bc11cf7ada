//! A pipeline that grows: each prime adds a task that strikes out its multiples.
//!
//! Run with `cargo run --example prime_sieve`.

use gpm::sync::chan::{self, Receiver};

const PRIMES: usize = 25;

#[gpm::main]
async fn main() {
    let mut candidates = count_from(2);
    for _ in 0..PRIMES {
        // Whatever gets through every filter so far has no smaller prime factor.
        let prime = candidates.recv().await.expect("the numbers never end");
        println!("{prime}");
        candidates = without_multiples(prime, candidates);
    }
    // Dropping the last receiver fails the send into it. That stage ends and drops its own
    // receiver, and so on up the pipeline: no task is left waiting.
}

fn count_from(mut number: u64) -> Receiver<u64> {
    let (output, numbers) = chan::bounded(0);
    gpm::spawn(async move {
        while output.send(number).await.is_ok() {
            number += 1;
        }
    });
    numbers
}

fn without_multiples(prime: u64, input: Receiver<u64>) -> Receiver<u64> {
    let (output, survivors) = chan::bounded(0);
    gpm::spawn(async move {
        while let Some(number) = input.recv().await {
            if !number.is_multiple_of(prime) && output.send(number).await.is_err() {
                return;
            }
        }
    });
    survivors
}
