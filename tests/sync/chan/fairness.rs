//! No waiter starves.

use super::{finish, waiting};
use crate::support::*;
use futures::StreamExt;
use gpm::sync::chan::{self, TryRecvError, TrySendError};
use gpm::task::yield_now;

#[test]
fn waiters_are_woken_one_at_a_time_in_the_order_of_arrival() {
    watched(|| {
        let (tx, rx) = chan::bounded(1);
        let mut receives = Vec::from([(); 4].map(|()| waiting(rx.recv())));
        for n in 0..4 {
            tx.try_send(n).unwrap();
            assert_eq!(finish(receives.remove(0)), Some(n));
            assert!(receives.iter().all(|receive| !receive.is_woken()));
        }

        tx.try_send(0).unwrap();
        let mut sends = Vec::from([1, 2, 3, 4].map(|n| waiting(tx.send(n))));
        for n in 0..4 {
            assert_eq!(rx.try_recv(), Ok(n));
            assert_eq!(finish(sends.remove(0)), Ok(()));
            assert!(sends.iter().all(|send| !send.is_woken()));
        }
    });
}

#[test]
fn overtaken_receives_keep_their_order_and_get_the_next_values() {
    watched(|| {
        let (tx, rx) = chan::unbounded();
        let mut receives = [(); 3].map(|()| waiting(rx.recv()));
        (0..2).for_each(|n| tx.try_send(n).unwrap());
        assert_eq!([rx.try_recv(), rx.try_recv()], [Ok(0), Ok(1)]);
        assert!(receives.iter_mut().all(|receive| receive.poll().is_pending()));

        for (receive, n) in receives.into_iter().zip(2..4) {
            tx.try_send(n).unwrap();
            assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
            assert_eq!(finish(receive), Some(n));
        }
    });
}

#[test]
fn an_overtaken_send_gets_the_next_slot() {
    watched(|| {
        let (tx, rx) = chan::bounded(1);
        tx.try_send(0).unwrap();
        let (mut send, _later) = (waiting(tx.send(2)), waiting(tx.send(3)));
        assert_eq!((rx.try_recv(), tx.try_send(1)), (Ok(0), Ok(())));
        assert!(send.poll().is_pending());

        assert_eq!((rx.try_recv(), tx.try_send(9)), (Ok(1), Err(TrySendError::Full(9))));
        assert_eq!(finish(send), Ok(()));
    });
}

#[test]
fn a_crowd_of_sends_is_woken_in_relays_until_the_room_is_used() {
    watched(|| {
        let (tx, rx) = chan::bounded(100);
        while tx.try_send(0).is_ok() {}
        let sends = Vec::from_iter((0..100).map(|n| waiting(tx.send(n))));
        while rx.try_recv().is_ok() {}
        assert_eq!(sends.iter().filter(|send| send.is_woken()).count(), 16);

        // The odd ones are dropped instead, which passes the wake on as well.
        sends.into_iter().step_by(2).for_each(|send| assert_eq!(finish(send), Ok(())));
        assert_eq!(rx.len(), 50);
    });
}

#[test]
fn every_busy_sender_gets_turns() {
    run_on(runtime_without_retaking(1), async || {
        for capacity in [0, 1, 4, 200] {
            let (tx, rx) = chan::bounded(capacity);
            for (id, tx) in std::iter::repeat_n(tx, 8).enumerate() {
                gpm::spawn(async move { while tx.send(id).await.is_ok() {} });
            }
            let receiver = gpm::spawn(async move {
                let mut counts = [0; 8];
                while counts.iter().any(|&count| count < 20) {
                    counts[rx.recv().await.unwrap()] += 1;
                }
            });
            receiver.await.unwrap();
        }
    });
}

#[test]
fn every_stream_gets_turns() {
    run_on(runtime_without_retaking(1), async || {
        let (tx, rx) = chan::bounded(1);
        let served = Counter::default();
        spawn_each(5, &(rx.clone(), served.clone()), async |(mut rx, served)| {
            rx.next().await;
            served.bump();
            while rx.next().await.is_some() {}
        });
        gpm::spawn(async move { while rx.recv().await.is_some() {} });

        let sender = gpm::spawn(async move {
            while served.get() < 5 {
                tx.send(()).await.unwrap();
                yield_now().await;
            }
        });
        sender.await.unwrap();
    });
}
