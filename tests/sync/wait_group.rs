//! `WaitGroup`.

use crate::support::tasks::*;
use crate::support::*;
use gpm::sync::{WaitGroup, WaitGroupGuard};
use gpm::task::yield_now;
use static_assertions::assert_impl_all;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use tokio_test::{assert_pending, assert_ready, task};

assert_impl_all!(WaitGroup: Send, Sync, Clone, Default, Debug, UnwindSafe, RefUnwindSafe);
assert_impl_all!(WaitGroupGuard: Send, Sync, Debug, UnwindSafe);

#[test]
fn the_last_guard_wakes_every_waiter() {
    let group = WaitGroup::new();
    assert_ready!(task::spawn(group.wait()).poll());

    let (first, second) = (group.add(), group.clone().add());
    let mut waiters = [task::spawn(group.wait()), task::spawn(group.wait())];
    waiters.iter_mut().for_each(|waiter| assert_pending!(waiter.poll()));
    drop(first);
    assert_eq!(group.len(), 1);
    assert!(!waiters.iter().any(|waiter| waiter.is_woken()));
    drop(second);
    for mut waiter in waiters {
        assert!(waiter.is_woken());
        assert_ready!(waiter.poll());
    }
}

#[test]
fn a_waiter_sees_a_brief_zero_and_does_not_disturb_the_next_round() {
    let group = WaitGroup::new();
    let guard = group.add();
    let (mut early, mut dropped) = (task::spawn(group.wait()), task::spawn(group.wait()));
    assert_pending!(dropped.poll());
    assert_pending!(early.poll());
    drop(guard);

    let guard = group.add();
    let mut late = task::spawn(group.wait());
    assert_pending!(late.poll());
    drop(dropped);
    assert_ready!(early.poll());
    assert_pending!(late.poll());
    drop(guard);
    assert!(late.is_woken());
}

#[test]
fn a_waiter_keeps_only_its_latest_waker_and_none_once_dropped() {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }
    let group = WaitGroup::new();
    let _guard = group.add();
    let wakers = [Arc::new(Idle), Arc::new(Idle)];
    let mut wait = Box::pin(group.wait());
    for waker in &wakers {
        assert_pending!(wait.as_mut().poll(&mut Context::from_waker(&Waker::from(waker.clone()))));
    }
    assert_eq!(wakers.each_ref().map(Arc::strong_count), [1, 2]);
    drop(wait);
    assert_eq!(wakers.each_ref().map(Arc::strong_count), [1, 1]);
}

#[test]
fn a_task_is_counted_until_its_destructors_have_run_however_it_ends() {
    in_a_lone_task(async {
        let (group, seen) = (WaitGroup::new(), Counter::default());
        let witness = || {
            let (group, seen) = (group.clone(), seen.clone());
            on_drop(move || _ = (!group.is_empty()).then(|| seen.bump()))
        };

        let value = group.spawn(with(&Arc::new(witness()), async |_witness| 7));
        group.wait().await;
        assert_eq!(value.await.unwrap(), 7);

        let panicked = group.spawn(with(&Arc::new(witness()), async |_witness| panic!("boom")));
        group.wait().await;
        assert!(panicked.await.unwrap_err().is_panic());

        group.spawn(hold(witness())).abort();
        group.wait().await;

        let waiting = group.spawn(hold(witness()));
        yield_now().await;
        waiting.abort();
        group.wait().await;

        group.spawn(hold((on_drop(|| panic!("in a destructor")), witness()))).abort();
        group.wait().await;
        assert_eq!(seen.get(), 5);
    });
}

#[test]
fn shutdown_empties_the_group() {
    watched(|| {
        let (runtime, group) = (runtime(2), WaitGroup::new());
        let handle = runtime.handle().clone();
        let _entered = handle.enter();
        group.spawn(hold(()));
        drop(runtime);
        group.spawn(hold(()));
        futures::executor::block_on(group.wait());
    });
}

#[test]
fn tasks_may_add_tasks() {
    fn branch(group: &WaitGroup, leaves: &Counter, depth: u32) {
        let (inner, leaves) = (group.clone(), leaves.clone());
        group.spawn(async move {
            match depth {
                0 => _ = leaves.bump(),
                _ => (0..2).for_each(|_| branch(&inner, &leaves, depth - 1)),
            }
        });
    }
    run(4, async || {
        let (group, leaves) = (WaitGroup::new(), Counter::default());
        branch(&group, &leaves, 12);
        group.wait().await;
        assert_eq!(leaves.get(), 1 << 12);
    });
}

#[test]
fn a_group_that_is_reused_at_once_never_releases_a_waiter_early() {
    run(4, async || {
        let (group, done) = (WaitGroup::new(), Counter::default());
        for round in 1..=5000 {
            for _ in 0..2 {
                group.spawn(with(&done, async |done| done.bump()));
            }
            group.wait().await;
            assert_eq!(done.get(), 2 * round);
        }
    });
}

#[test]
fn a_loop_on_an_empty_group_yields() {
    in_a_lone_task(async {
        let group = WaitGroup::new();
        assert_yields(|| group.wait()).await;
    });
}
