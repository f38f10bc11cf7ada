//! The blocking forms, on plain threads and in tasks.

use crate::support::*;
use gpm::sync::chan::{self, SendError};
use std::thread;

#[test]
fn plain_threads_need_no_runtime() {
    watched(|| {
        for capacity in [0, 1, 16] {
            let (tx, rx) = chan::bounded(capacity);
            thread::spawn(move || (0..500).try_for_each(|n| tx.blocking_send(n)));
            assert!(std::iter::from_fn(|| rx.blocking_recv()).eq(0..500));
        }
    });
}

#[test]
fn closing_releases_blocked_threads() {
    watched(|| {
        let ((tx, rx), (other_tx, other_rx)) = (chan::bounded(0), chan::bounded::<u8>(0));
        let sender = thread::spawn(move || tx.blocking_send(1));
        let receiver = thread::spawn(move || other_rx.blocking_recv());
        settle();
        drop((rx, other_tx));
        assert_eq!(sender.join().unwrap(), Err(SendError(1)));
        assert_eq!(receiver.join().unwrap(), None);
    });
}

#[test]
fn a_task_that_blocks_hands_its_p_on() {
    run_on(runtime_without_retaking(1), async || {
        let test = gpm::spawn(async {
            let (tx, rx) = chan::bounded(0);
            gpm::spawn(with(&tx, async |tx| tx.send(1).await));
            rx.blocking_recv()
        });
        assert_eq!(test.await.unwrap(), Some(1));

        let test = gpm::spawn(async {
            let (tx, rx) = chan::bounded(0);
            gpm::spawn(async move { rx.recv().await });
            tx.blocking_send(2)
        });
        assert_eq!(test.await.unwrap(), Ok(()));
    });
}

#[test]
fn a_task_that_need_not_wait_keeps_its_p() {
    run_on(runtime_without_retaking(1), async || {
        let test = gpm::spawn(async {
            let other = Gate::default();
            gpm::spawn(with(&other, async |other| other.open()));
            let (tx, rx) = chan::bounded(1);
            assert_eq!((tx.blocking_send(1), rx.blocking_recv()), (Ok(()), Some(1)));
            settle();
            assert!(!other.is_open());
        });
        test.await.unwrap();
    });
}
