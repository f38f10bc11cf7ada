//! A loom model of waking a `LocalSet`'s task from another thread.

use std::task::Context;

use futures::FutureExt;
use futures::channel::oneshot;
use loom::thread;

use super::LocalSet;
use crate::base::models::Flag;

#[test]
fn a_wake_from_another_thread_is_run_by_this_poll_of_the_set_or_brings_another() {
    loom::model(|| {
        let mut set = LocalSet::new();
        let (sender, receiver) = oneshot::channel();
        let _task = set.spawn_local(receiver);
        let (flag, waker) = Flag::with_waker();
        let mut is_done = || set.poll_unpin(&mut Context::from_waker(&waker)).is_ready();
        assert!(!is_done() && !flag.is_raised());

        let waking = thread::spawn(|| sender.send(()).unwrap());
        // Each poll replaces the waker, so only a wake of this one counts.
        let (flag, waker) = Flag::with_waker();
        let mut is_done = || set.poll_unpin(&mut Context::from_waker(&waker)).is_ready();
        let was_done = is_done();
        waking.join().unwrap();
        assert!(was_done || flag.is_raised() && is_done(), "the wake was lost");
    });
}
