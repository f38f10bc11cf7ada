//! loom models of a signal's state, on which the handler counts without the lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};
use std::time::Duration;

use loom::thread;

use super::state::{Arrivals, KEPT_FOR, SignalState, Since};
use crate::base::models::Flag;
use crate::base::{clock, wake_all};

fn signal() -> (Arc<Arrivals>, Arc<SignalState>) {
    let arrivals = Arrivals::new();
    (Arc::clone(&arrivals), SignalState::new(arrivals))
}

/// The handler's part, and then that of a poller which it rings.
fn raise(arrivals: Arc<Arrivals>, signal: &Arc<SignalState>) -> thread::JoinHandle<()> {
    let signal = Arc::clone(signal);
    thread::spawn(move || {
        arrivals.add(std::process::id());
        let mut woken = Vec::new();
        signal.take_wakers(&mut woken);
        wake_all(&mut woken);
    })
}

#[test]
fn a_listener_hears_a_signal_or_is_woken_by_it() {
    loom::model(|| {
        let (arrivals, signal) = signal();
        let mut listener = signal.listen(Since::Now);
        let raising = raise(arrivals, &signal);
        let (flag, waker) = Flag::with_waker();
        let mut hears = || listener.poll(&mut Context::from_waker(&waker)).is_ready();
        let has_heard = hears();
        raising.join().unwrap();
        assert!(has_heard || flag.is_raised() && hears(), "the wake was lost");
        assert!(!hears(), "one signal was heard twice");
    });
}

#[test]
fn a_signal_that_comes_as_a_listener_is_made_is_not_taken_for_an_old_one() {
    let long_ago = clock::now();
    std::thread::sleep(Duration::from_nanos(KEPT_FOR));
    loom::model(move || {
        let ((arrivals, signal), started) = (signal(), clock::now());
        arrivals.latest.store(long_ago, Relaxed);
        let raising = raise(arrivals, &signal);
        let mut listener = signal.listen(Since::LastTurn);
        raising.join().unwrap();
        let has_heard = listener.poll(&mut Context::from_waker(Waker::noop())).is_ready();
        // The clock is real, so on a slow machine the signal may really have grown old.
        assert!(has_heard || clock::now() - started >= KEPT_FOR, "the signal was lost");
    });
}
