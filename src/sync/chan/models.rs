//! loom models of whole channels.
//!
//! A waiter here is polled only when it has been woken, so a lost wake-up shows as a deadlock. No
//! model drops an end while that could wake a waiter that it is watching.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures::{FutureExt, StreamExt};
use loom::thread;

use super::{SendError, TryRecvError, bounded};
use crate::base::Parker;

/// Each operation takes a lock up to three times, so without a bound a model runs for minutes.
const PREEMPTIONS: usize = 4;

fn model(scenario: impl Fn() + Send + Sync + 'static) {
    crate::base::models::bounded(PREEMPTIONS, scenario);
}

fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(Arc::clone(&parker));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => _ = parker.park(None),
        }
    }
}

/// Leaves `future` waiting, with a waker that does nothing.
fn start<F: Future + Unpin>(future: &mut F) {
    assert!(Pin::new(future).now_or_never().is_none());
}

#[test]
fn values_arrive_in_order_and_then_the_end() {
    for capacity in [0, 1] {
        model(move || {
            let (tx, rx) = bounded(capacity);
            let sender = thread::spawn(move || (0..2).try_for_each(|n| block_on(tx.send(n))));
            assert_eq!([(); 3].map(|()| block_on(rx.recv())), [Some(0), Some(1), None]);
            assert_eq!(sender.join().unwrap(), Ok(()));
        });
    }
}

#[test]
fn a_dropped_receive_passes_its_wake_on() {
    for capacity in [0, 1] {
        model(move || {
            let (tx, rx) = bounded(capacity);
            let mut dropped = rx.recv();
            start(&mut dropped);
            let (other_tx, other_rx) = (tx.clone(), rx.clone());
            let receiver = thread::spawn(move || block_on(other_rx.recv()));
            let sender = thread::spawn(move || block_on(other_tx.send(7)));
            drop(dropped);
            assert_eq!(receiver.join().unwrap(), Some(7));
            assert_eq!(sender.join().unwrap(), Ok(()));
        });
    }
}

#[test]
fn a_dropped_send_passes_its_wake_on() {
    model(|| {
        let (tx, rx) = bounded(1);
        tx.try_send(0).unwrap();
        let mut dropped = tx.send(1);
        start(&mut dropped);
        let (other_tx, other_rx) = (tx.clone(), rx.clone());
        let sender = thread::spawn(move || block_on(other_tx.send(2)));
        let receiver = thread::spawn(move || other_rx.try_recv());
        drop(dropped);
        assert_eq!((sender.join().unwrap(), receiver.join().unwrap()), (Ok(()), Ok(0)));
        assert_eq!(rx.try_recv(), Ok(2));
    });
}

#[test]
fn a_stream_that_stopped_waiting_absorbs_no_wake() {
    model(|| {
        let (tx, mut rx) = bounded(1);
        start(&mut rx.next());
        let mut other = rx.clone();
        let receiver = thread::spawn(move || block_on(other.next()));
        tx.try_send(7).unwrap();
        assert_eq!(receiver.join().unwrap(), Some(7));
    });
}

#[test]
fn an_overtaken_receive_is_woken_again() {
    model(|| {
        let (tx, rx) = bounded(2);
        let other = rx.clone();
        let receiver = thread::spawn(move || block_on(other.recv()));
        tx.try_send(0).unwrap();
        let overtook = rx.try_recv().is_ok();
        tx.try_send(1).unwrap();
        assert_eq!(receiver.join().unwrap(), Some(u8::from(overtook)));
    });
}

#[test]
fn a_cancelled_offer_is_received_or_given_back() {
    model(|| {
        let (tx, rx) = bounded(0);
        let receiver = thread::spawn(move || block_on(rx.recv()));
        let mut send = tx.send(7);
        let _ = (&mut send).now_or_never();
        let unsent = send.cancel();
        tx.close();
        assert_eq!(receiver.join().unwrap().xor(unsent), Some(7));
    });
}

#[test]
fn a_send_that_races_a_close_is_received_or_fails() {
    for capacity in [0, 1] {
        model(move || {
            let (tx, rx) = bounded(capacity);
            let (other_tx, other_rx) = (tx.clone(), rx.clone());
            let sender = thread::spawn(move || block_on(other_tx.send(7)));
            let receiver = thread::spawn(move || block_on(other_rx.recv()));
            tx.close();
            let unsent = sender.join().unwrap().err().map(SendError::into_inner);
            assert_eq!(receiver.join().unwrap().xor(unsent), Some(7));
        });
    }
}

#[test]
fn a_value_handed_to_a_blocked_thread_is_its_alone() {
    model(|| {
        let (tx, rx) = bounded(0);
        let other = rx.clone();
        let receiver = thread::spawn(move || other.blocking_recv());
        let is_sent = tx.try_send(7).is_ok();
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        tx.close();
        assert_eq!(receiver.join().unwrap(), is_sent.then_some(7));
    });
}

#[test]
fn the_last_receiver_leaves_no_value_behind() {
    model(|| {
        let (tx, rx) = bounded(1);
        let value = Arc::new(());
        let receivers = [rx.clone(), rx].map(|rx| thread::spawn(move || drop(rx)));
        while tx.blocking_send(Arc::clone(&value)).is_ok() {}
        receivers.into_iter().for_each(|receiver| receiver.join().unwrap());
        assert_eq!(Arc::strong_count(&value), 1);
    });
}
