//! `JoinSet`.

use crate::support::tasks::*;
use crate::support::*;
use futures::channel::oneshot;
use gpm::task::{JoinSet, yield_now};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use std::cell::Cell;
use std::collections::HashSet;
use std::future::pending;
use std::marker::PhantomPinned;
use std::rc::Rc;
use tokio_test::{assert_pending, assert_ready, task};

assert_impl_all!(JoinSet<Cell<u8>>: Send, Sync, Default, std::fmt::Debug);
assert_impl_all!(JoinSet<PhantomPinned>: Unpin);
assert_not_impl_any!(JoinSet<Rc<()>>: Send, Sync);

#[test]
fn results_come_in_the_order_of_ending_even_if_nobody_was_waiting() {
    in_a_lone_task(async {
        let mut set = JoinSet::new();
        let mut tasks = Vec::new();
        for n in 0..5 {
            let (release, released) = oneshot::channel::<()>();
            tasks.push(Some((release, set.spawn(async move { (released.await, n).1 }))));
        }
        assert!(set.try_join_next().is_none());
        for n in [3, 0, 4, 2, 1] {
            let (release, task) = tasks[n].take().unwrap();
            drop(release);
            while !task.is_finished() {
                yield_now().await;
            }
        }
        assert_eq!(set.len(), 5);
        assert_eq!(set.join_all().await, [3, 0, 4, 2, 1]);
    });
}

#[test]
fn each_ending_is_reported_with_its_id() {
    run(2, async || {
        let mut set = JoinSet::new();
        let id = set.spawn(async { 7 }).id();
        assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), (id, 7));

        let id = set.spawn_blocking(|| panic!("boom")).id();
        let error = set.join_next().await.unwrap().unwrap_err();
        assert!(error.is_panic() && error.id() == id);

        let task = set.spawn(pending());
        task.abort();
        let error = set.join_next_with_id().await.unwrap().unwrap_err();
        assert!(error.is_cancelled() && error.id() == task.id());

        assert!(set.is_empty() && set.join_next().await.is_none());
    });
}

#[test]
fn an_abandoned_join_loses_nothing_and_the_latest_waker_is_woken() {
    watched(|| {
        let (runtime, gate) = (runtime(1), Gate::default());
        let mut set = JoinSet::new();
        set.spawn_blocking_on(sleep_at(&gate), runtime.handle());
        assert_pending!(task::spawn(set.join_next()).poll());
        let mut second = task::spawn(set.join_next());
        assert_pending!(second.poll());
        gate.open();
        wait_until("the joiner is woken", || second.is_woken());
        drop(second);
        set.try_join_next().unwrap().unwrap();
    });
}

#[test]
fn a_task_that_has_ended_before_it_is_added_is_still_reported() {
    watched(|| {
        let closed = runtime(1).handle().clone();
        let mut set = JoinSet::new();
        set.spawn_on(async {}, &closed);
        let result = assert_ready!(task::spawn(set.join_next()).poll());
        assert!(result.unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn dropping_the_set_aborts_its_tasks_and_drops_their_values() {
    run(2, async || {
        let drops = Counter::default();
        let mut set = JoinSet::new();
        let ended = set.spawn(std::future::ready(Some(drops.on_drop())));
        for held in (0..9).map(|_| drops.on_drop()) {
            set.spawn(async { (hold(held).await, None).1 });
        }
        wait_until("one has ended", || ended.is_finished());
        drop((set, ended));
        drops.wait_for(10);
    });
}

#[test]
fn abort_all_leaves_the_tasks_to_be_joined_and_shutdown_joins_them() {
    run(2, async || {
        let drops = Counter::default();
        let mut set: JoinSet<()> = (0..5).map(|_| hold(drops.on_drop())).collect();
        set.abort_all();
        assert_eq!(set.len(), 5);
        assert!(set.join_next().await.unwrap().unwrap_err().is_cancelled());

        set.extend((0..5).map(|_| hold((drops.on_drop(), on_drop(|| panic!("ignored"))))));
        set.shutdown().await;
        assert_eq!((set.len(), drops.get()), (0, 10));
    });
}

#[test]
fn detached_tasks_run_on_and_are_never_mistaken_for_later_ones() {
    run(4, async || {
        let (mut set, ran) = (JoinSet::new(), Counter::default());
        for round in 0..2000 {
            set.spawn(with(&ran, async |ran| (ran.bump(), None).1));
            set.detach_all();
            assert!(set.is_empty());
            set.spawn(async move { (yield_now().await, Some(round)).1 });
            assert_eq!(set.join_next().await.unwrap().unwrap(), Some(round));
        }
        drop(set);
        ran.wait_for(2000);
    });
}

#[test]
fn join_all_passes_on_a_panic_and_aborts_the_rest() {
    run(2, async || {
        let drops = Counter::default();
        let mut set = JoinSet::new();
        set.spawn(hold(drops.on_drop()));
        set.spawn(async { panic!("boom") });
        assert_eq!(panic_of(|| gpm::block_on(set.join_all())), "boom");
        drops.wait_for(1);

        let mut set = JoinSet::new();
        set.spawn(hold(())).abort();
        assert_contains(&panic_of(|| gpm::block_on(set.join_all())), "cancelled");
    });
}

#[test]
fn joining_spends_the_budget_and_trying_ignores_it() {
    in_a_lone_task(async {
        let ran = Counter::default();
        let mut set: JoinSet<_> = (0..300).map(|_| with(&ran, async |ran| ran.bump())).collect();
        while ran.get() < 300 {
            yield_now().await;
        }
        for _ in 0..100 {
            set.join_next().await.unwrap().unwrap();
        }
        assert_eq!(spend_budget(200), 28);
        assert_eq!(std::iter::from_fn(|| set.try_join_next()).count(), 200);
    });
}

/// A join that looked at the idle tasks would make this take hours.
#[test]
fn every_task_is_joined_once_among_many_idle_ones() {
    run(4, async || {
        let mut set: JoinSet<()> = (0..workload(50_000)).map(|_| pending()).collect();
        let mut ids: HashSet<_> =
            (0..workload(50_000)).map(|_| set.spawn(yield_now()).id()).collect();
        while !ids.is_empty() {
            let (id, ()) = set.join_next_with_id().await.unwrap().unwrap();
            assert!(ids.remove(&id));
        }
        assert_eq!(set.len(), workload(50_000));
    });
}
