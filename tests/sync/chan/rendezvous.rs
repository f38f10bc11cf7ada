//! Zero capacity.

use super::{finish, waiting};
use crate::support::*;
use futures::{FutureExt, StreamExt};
use gpm::sync::chan::{self, SendError, TryRecvError, TrySendError};
use std::thread;

#[test]
fn a_send_completes_only_when_a_receive_has_returned_the_value() {
    watched(|| {
        let (tx, rx) = chan::bounded(0);
        let (abandoned, receive) = (waiting(rx.recv()), waiting(rx.recv()));
        let mut send = waiting(tx.send(7));
        assert!(abandoned.is_woken());
        drop(abandoned);
        assert!(!send.is_woken() && send.poll().is_pending());
        assert_eq!(rx.len(), 0);

        assert_eq!(finish(receive), Some(7));
        assert_eq!(finish(send), Ok(()));
    });
}

#[test]
fn try_send_succeeds_only_to_a_blocking_receiver() {
    watched(|| {
        let (tx, rx) = chan::bounded(0);
        assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)));
        let mut stream = rx.clone();
        let (mut receive, _next) = (waiting(rx.recv()), waiting(stream.next()));
        assert_eq!(tx.try_send(1), Err(TrySendError::Full(1)));

        let blocked = with(&rx, |rx| thread::spawn(move || rx.blocking_recv()));
        wait_until("the thread blocks", || tx.try_send(2).is_ok());
        // The value is the thread's alone, whatever happens before it wakes.
        assert_eq!(tx.try_send(3), Err(TrySendError::Full(3)));
        assert!(receive.poll().is_pending());
        tx.close();
        assert_eq!(blocked.join().unwrap(), Some(2));
    });
}

#[test]
fn cancel_gives_the_value_back_unless_it_was_delivered() {
    watched(|| {
        let (tx, rx) = chan::bounded(0);
        let [mut delivered, mut undelivered] = [1, 2].map(|n| tx.send(n));
        assert_eq!((&mut delivered).now_or_never(), None);
        assert_eq!((&mut undelivered).now_or_never(), None);
        assert_eq!(rx.try_recv(), Ok(1));

        assert_eq!((delivered.cancel(), undelivered.cancel()), (None, Some(2)));
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
    });
}

#[test]
fn a_receive_goes_on_waiting_if_the_send_that_woke_it_is_dropped() {
    watched(|| {
        let (tx, rx) = chan::bounded(0);
        let mut receive = waiting(rx.recv());
        drop(waiting(tx.send(1)));
        assert!(receive.poll().is_pending());
        let send = waiting(tx.send(2));
        assert_eq!((finish(receive), finish(send)), (Some(2), Ok(())));
    });
}

#[test]
fn closing_fails_only_the_sends_that_were_not_received() {
    watched(|| {
        let (tx, rx) = chan::bounded(0);
        let sends = [1, 2].map(|n| waiting(tx.send(n)));
        assert_eq!(rx.try_recv(), Ok(1));
        rx.close();
        assert_eq!(rx.try_recv(), Err(TryRecvError::Disconnected));
        assert_eq!(sends.map(finish), [Ok(()), Err(SendError(2))]);
    });
}
