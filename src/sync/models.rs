//! loom models of a `WaitGroup`, whose count changes outside its lock.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use loom::sync::atomic::AtomicBool;
use loom::thread;

use super::WaitGroup;
use crate::base::models::Flag;

#[test]
fn a_waiter_is_woken_by_the_last_guard_and_sees_the_work_of_all() {
    loom::model(|| {
        let group = WaitGroup::new();
        let work = Arc::new([AtomicBool::new(false), AtomicBool::new(false)]);
        let is_all_done = || work.iter().all(|done| done.load(Relaxed));
        let workers = [(0, group.add()), (1, group.add())].map(|(index, guard)| {
            let work = Arc::clone(&work);
            thread::spawn(move || {
                work[index].store(true, Relaxed);
                drop(guard);
            })
        });
        let (flag, waker) = Flag::with_waker();
        let mut wait = pin!(group.wait());
        let mut is_over = || wait.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
        let was_over = is_over() || is_over();
        assert!(!was_over || is_all_done());
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        assert!(was_over || flag.is_raised() && is_over(), "the wake was lost");
    });
}

#[test]
fn a_thread_that_finds_the_group_empty_sees_the_work() {
    loom::model(|| {
        let (group, is_done) = (WaitGroup::new(), Arc::new(AtomicBool::new(false)));
        let (guard, seen) = (group.add(), Arc::clone(&is_done));
        // On the first thread, loom would never put this look after the drop.
        let looking = thread::spawn(move || !group.is_empty() || seen.load(Relaxed));
        is_done.store(true, Relaxed);
        drop(guard);
        assert!(looking.join().unwrap());
    });
}

#[test]
fn a_guard_added_as_the_last_one_goes_holds_up_a_later_wait() {
    loom::model(|| {
        let group = WaitGroup::new();
        let old = group.add();
        let ending = thread::spawn(|| drop(old));
        let new = group.add();
        let (flag, waker) = Flag::with_waker();
        let mut wait = pin!(group.wait());
        let mut is_over = || wait.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
        assert!(!is_over());
        ending.join().unwrap();
        assert!(!is_over(), "the wait ended with the round before its own");
        drop(new);
        assert!(flag.is_raised() && is_over());
    });
}
