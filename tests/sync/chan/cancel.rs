//! A dropped receive or buffered send has no effect, and strands nobody.

use super::{finish, waiting};
use crate::support::*;
use futures::{FutureExt, StreamExt};
use gpm::sync::chan::{self, TryRecvError};

#[test]
fn a_dropped_receive_takes_nothing_and_strands_nobody() {
    watched(|| {
        for is_dropped_after_its_wake in [false, true] {
            let (tx, rx) = chan::bounded(1);
            drop(rx.recv());
            let (first, second) = (waiting(rx.recv()), waiting(rx.recv()));
            let first = is_dropped_after_its_wake.then_some(first);
            tx.try_send(7).unwrap();
            assert!(first.is_none_or(|first| first.is_woken() && !second.is_woken()));
            assert_eq!(finish(second), Some(7));
        }
    });
}

#[test]
fn a_dropped_buffered_send_queues_nothing_and_strands_nobody() {
    watched(|| {
        for is_dropped_after_its_wake in [false, true] {
            let (tx, rx) = chan::bounded(1);
            drop(tx.send(9));
            tx.try_send(0).unwrap();
            let (first, second) = (waiting(tx.send(1)), waiting(tx.send(2)));
            let first = is_dropped_after_its_wake.then_some(first);
            assert_eq!(rx.try_recv(), Ok(0));
            assert!(first.is_none_or(|first| first.is_woken() && !second.is_woken()));
            assert_eq!(finish(second), Ok(()));
            assert_eq!([rx.try_recv(), rx.try_recv()], [Ok(2), Err(TryRecvError::Empty)]);
        }
    });
}

#[test]
fn a_dropped_receive_frees_the_value_reserved_for_it() {
    watched(|| {
        let (tx, rx) = chan::unbounded();
        let mut overtaken = waiting(rx.recv());
        tx.try_send(0).unwrap();
        assert_eq!(rx.try_recv(), Ok(0));
        assert!(overtaken.poll().is_pending());

        tx.try_send(1).unwrap();
        let newcomer = waiting(rx.recv());
        drop(overtaken);
        assert_eq!(finish(newcomer), Some(1));
    });
}

#[test]
fn a_stream_that_stopped_waiting_strands_nobody() {
    watched(|| {
        let (tx, mut rx) = chan::bounded(1);
        let (mut other_stream, other) = (rx.clone(), rx.clone());

        assert_eq!(rx.next().now_or_never(), None);
        let receive = waiting(other.recv());
        tx.try_send(1).unwrap();
        assert_eq!(finish(receive), Some(1));

        assert_eq!(rx.next().now_or_never(), None);
        let next = waiting(other_stream.next());
        tx.try_send(2).unwrap();
        assert_eq!(finish(next), Some(2));
    });
}

#[test]
fn cancel_gives_back_the_value_of_a_buffered_send() {
    watched(|| {
        let (tx, rx) = chan::bounded(1);
        assert_eq!(tx.send(0).cancel(), Some(0));

        let (mut sent, mut unsent) = (tx.send(1), tx.send(2));
        assert_eq!((&mut sent).now_or_never(), Some(Ok(())));
        assert_eq!((&mut unsent).now_or_never(), None);
        assert_eq!(rx.try_recv(), Ok(1));
        assert_eq!((sent.cancel(), unsent.cancel()), (None, Some(2)));
        assert!(rx.is_empty());
    });
}

#[test]
fn receives_that_lose_a_select_lose_no_value() {
    run(2, async || {
        for capacity in [0, 1] {
            let [left, right] = [0..500, 500..1000].map(|values| {
                let (tx, rx) = chan::bounded(capacity);
                gpm::spawn(async move {
                    for value in values {
                        tx.send(value).await.unwrap();
                    }
                });
                rx
            });
            let mut received = Vec::new();
            loop {
                gpm::select! {
                    Some(value) = left.recv() => received.push(value),
                    Some(value) = right.recv() => received.push(value),
                    else => break,
                }
            }
            received.sort_unstable();
            assert!(received.into_iter().eq(0..1000));
        }
    });
}
