//! Every kind of sender and receiver at once, on real threads, with cancellation throughout.

use crate::support::*;
use futures::future::{Either, select};
use futures::{StreamExt, executor};
use gpm::sync::chan::{self, Receiver, Sender};
use gpm::task::{spawn_blocking, yield_now};
use std::iter;
use std::ops::Range;
use std::pin::pin;

const EACH: usize = workload(2000);

async fn send_patiently(tx: Sender<usize>, values: Range<usize>) {
    for value in values {
        tx.send(value).await.unwrap();
    }
}

/// Gives up each send after a yield, and tries again if it did not commit.
async fn send_impatiently(tx: Sender<usize>, values: Range<usize>) {
    for value in values {
        let mut unsent = Some(value);
        while let Some(value) = unsent {
            let mut send = tx.send(value);
            select(pin!(yield_now()), &mut send).await;
            unsent = send.cancel();
        }
    }
}

async fn receive_patiently(rx: Receiver<usize>) -> Vec<usize> {
    let mut values = Vec::new();
    while let Some(value) = rx.recv().await {
        values.push(value);
    }
    values
}

/// It leaves halfway, so that its retries cannot cover for a lost wake-up to the end.
async fn receive_impatiently(rx: Receiver<usize>) -> Vec<usize> {
    let mut values = Vec::new();
    for _ in 0..EACH {
        if let Either::Right((value, _)) = select(pin!(yield_now()), rx.recv()).await {
            values.extend(value);
        }
    }
    values
}

#[test]
fn each_value_arrives_once_and_in_its_senders_order() {
    run(2, async || {
        for capacity in [0, 1, 7, usize::MAX] {
            let (tx, rx) = chan::bounded(capacity);
            let receivers = [
                gpm::spawn(receive_patiently(rx.clone())),
                gpm::spawn(receive_impatiently(rx.clone())),
                gpm::spawn(rx.clone().collect()),
                with(&rx, |rx| spawn_blocking(|| executor::block_on(receive_patiently(rx)))),
                spawn_blocking(move || iter::from_fn(|| rx.blocking_recv()).collect()),
            ];
            let values = |sender: usize| sender * EACH..(sender + 1) * EACH;
            gpm::spawn(send_patiently(tx.clone(), values(0)));
            gpm::spawn(send_impatiently(tx.clone(), values(1)));
            with(&tx, |tx| {
                spawn_blocking(move || executor::block_on(send_patiently(tx, values(2))))
            });
            spawn_blocking(move || values(3).try_for_each(|value| tx.blocking_send(value)));

            let mut all = Vec::new();
            for receiver in receivers {
                let received = receiver.await.unwrap();
                for sender in 0..4 {
                    assert!(received.iter().filter(|n| values(sender).contains(n)).is_sorted());
                }
                all.extend(received);
            }
            all.sort_unstable();
            assert!(all.into_iter().eq(0..4 * EACH), "at capacity {capacity}");
        }
    });
}
