//! Destructors and wakers run outside the lock. Each of these would deadlock under it.

use super::{finish, waiting};
use crate::support::*;
use futures::FutureExt;
use gpm::sync::chan::{self, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Wake, Waker};

/// A value that uses its own channel when it is dropped.
struct Reentrant(Sender<Reentrant>, Counter);

impl Drop for Reentrant {
    fn drop(&mut self) {
        self.0.len();
        self.1.bump();
    }
}

#[test]
fn the_last_receiver_drops_queued_values_at_once_and_outside_the_lock() {
    watched(|| {
        let (tx, rx) = chan::unbounded();
        let drops = Counter::default();
        (0..3).for_each(|_| tx.try_send(Reentrant(tx.clone(), drops.clone())).unwrap());
        drop(rx.clone());
        assert_eq!(drops.get(), 0);
        drop(rx);
        assert_eq!((drops.get(), tx.len()), (3, 0));
    });
}

#[test]
fn a_dropped_send_drops_its_value_outside_the_lock() {
    watched(|| {
        for capacity in [0, 1] {
            let (tx, _rx) = chan::bounded(capacity);
            let drops = Counter::default();
            let value = || Reentrant(tx.clone(), drops.clone());
            while tx.try_send(value()).is_ok() {}
            drop(waiting(tx.send(value())));
            assert_eq!(drops.get(), 2);
        }
    });
}

#[test]
fn a_destructor_that_panics_strands_no_sender_and_leaks_no_value() {
    watched(|| {
        let (tx, rx) = chan::bounded::<Box<dyn Send>>(2);
        let drops = Counter::default();
        tx.try_send(Box::new(on_drop(|| panic!("in a destructor")))).unwrap();
        tx.try_send(Box::new(drops.on_drop())).unwrap();
        let send = waiting(tx.send(Box::new(())));
        assert!(std::panic::catch_unwind(move || drop(rx)).is_err());
        assert!(finish(send).is_err());
        assert_eq!(drops.get(), 1);
    });
}

/// A waker that takes the channel's lock in each of its functions, cloning included.
fn nosy_waker(tx: &Sender<u8>) -> Waker {
    static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, look, look, look);
    static KEPT: Mutex<Vec<Arc<Sender<u8>>>> = Mutex::new(Vec::new());

    fn clone(data: *const ()) -> RawWaker {
        look(data);
        RawWaker::new(data, &VTABLE)
    }

    fn look(data: *const ()) {
        // SAFETY: it points to a sender in `KEPT`.
        unsafe { &*data.cast::<Sender<u8>>() }.len();
    }

    let tx = Arc::new(tx.clone());
    let data = Arc::as_ptr(&tx);
    KEPT.lock().unwrap().push(tx);
    // SAFETY: the functions only read a `Sync` value that is never freed.
    unsafe { Waker::new(data.cast(), &VTABLE) }
}

#[test]
fn wakers_are_cloned_woken_and_dropped_outside_the_lock() {
    watched(|| {
        for capacity in [0, 1] {
            let (tx, rx) = chan::bounded(capacity);
            let wakers = [nosy_waker(&tx), nosy_waker(&tx)];
            // The second waker replaces the first.
            let wait = |poll: &mut dyn FnMut(&mut Context<'_>) -> bool| {
                assert!(wakers.iter().all(|waker| poll(&mut Context::from_waker(waker))));
            };

            let mut receives = [(); 3].map(|()| rx.recv());
            for receive in &mut receives {
                wait(&mut |cx| receive.poll_unpin(cx).is_pending());
            }
            while tx.try_send(0).is_ok() {}
            let mut sends = [1, 2, 3].map(|n| tx.send(n));
            for send in &mut sends {
                wait(&mut |cx| send.poll_unpin(cx).is_pending());
            }

            let [_first, _second, last] = sends;
            drop(last);
            drop(receives);
            rx.try_recv().unwrap();
            tx.close();
        }
    });
}

#[test]
fn a_waker_that_panics_costs_no_value_and_no_other_wake() {
    struct Panics;
    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }

    watched(|| {
        let (tx, rx) = chan::bounded(0);
        let waker = Waker::from(Arc::new(Panics));
        let mut sends = [1, 2].map(|n| tx.send(n));
        for send in &mut sends {
            assert_eq!(send.poll_unpin(&mut Context::from_waker(&waker)), Poll::Pending);
        }
        let last = waiting(tx.send(3));
        assert_eq!(rx.try_recv(), Ok(1));
        rx.close();
        assert!(finish(last).is_err());
    });
}
