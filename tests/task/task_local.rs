//! `task_local!`.

use crate::support::tasks::*;
use crate::support::*;
use futures::future::{BoxFuture, join_all};
use gpm::task::futures::TaskLocalFuture;
use gpm::task::{LocalKey, yield_now};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use std::cell::Cell;
use std::future::Ready;
use std::pin::pin;
use std::rc::Rc;

assert_impl_all!(LocalKey<Rc<()>>: Send, Sync, Unpin, std::fmt::Debug);
assert_impl_all!(TaskLocalFuture<u8, Ready<()>>: Send, Sync, std::fmt::Debug);
assert_impl_all!(TaskLocalFuture<Cell<u8>, BoxFuture<'static, ()>>: Send);
assert_not_impl_any!(TaskLocalFuture<Rc<()>, Ready<()>>: Send, Sync, Unpin);

gpm::task_local! {
    /// A key may have attributes and a visibility.
    pub(crate) static NUMBER: usize;
    #[cfg(false)]
    static ABSENT: NoSuchType;
    static TALLY: Cell<u8>
}
gpm::task_local!();

#[test]
fn each_task_keeps_its_value_from_thread_to_thread() {
    run(4, async || {
        let tasks = (0..100).map(|n| {
            gpm::spawn(NUMBER.scope(n, async move {
                for _ in 0..100 {
                    yield_now().await;
                    assert_eq!(NUMBER.get(), n);
                }
            }))
        });
        join_all(tasks).await.into_iter().for_each(Result::unwrap);
    });
}

#[test]
fn scopes_nest_and_futures_of_one_task_keep_theirs_apart() {
    run(1, async || {
        let read = async || (yield_now().await, NUMBER.get()).1;
        let all = async { gpm::join!(NUMBER.scope(1, read()), read(), NUMBER.scope(2, read())) };
        assert_eq!(NUMBER.scope(0, all).await, (1, 0, 2));
        assert!(NUMBER.try_get().is_err());
    });
}

#[test]
fn a_spawned_task_inherits_nothing_but_blocking_in_place_keeps_the_value() {
    in_a_lone_task(NUMBER.scope(7, async {
        assert!(gpm::spawn(async { NUMBER.try_get() }).await.unwrap().is_err());
        assert_eq!(gpm::task::block_in_place(|| NUMBER.get()), 7);
        assert_eq!(gpm::block_on(async { NUMBER.get() }), 7);
    }));
}

#[test]
fn destructors_see_the_value_however_the_task_ends() {
    in_a_lone_task(async {
        let seen = Counter::default();
        let witness = || with(&seen, |seen| on_drop(move || _ = (NUMBER.get(), seen.bump())));

        let unpolled = gpm::spawn(NUMBER.scope(1, hold(witness())));
        unpolled.abort();
        let waiting = gpm::spawn(NUMBER.scope(2, hold(witness())));
        yield_now().await;
        waiting.abort();
        let held = witness();
        let done = std::future::poll_fn(move |_| (&held, std::task::Poll::Ready(())).1);
        join_all([unpolled, waiting, gpm::spawn(NUMBER.scope(3, done))]).await;
        assert_eq!(seen.get(), 3);
    });
}

#[test]
fn a_panic_restores_the_outer_value() {
    NUMBER.sync_scope(1, || {
        panic_of(|| NUMBER.sync_scope(2, || panic!("boom")));
        panic_of(|| futures::executor::block_on(NUMBER.scope(3, async { panic!("boom") })));
        assert_eq!(NUMBER.get(), 1);
    });
}

#[test]
fn the_value_can_be_taken_back() {
    run(1, async || {
        let mut counting = pin!(TALLY.scope(Cell::new(0), async { TALLY.with(|n| n.set(7)) }));
        counting.as_mut().await;
        assert_eq!(counting.as_mut().take_value(), Some(Cell::new(7)));
        assert_eq!(counting.take_value(), None);

        let mut emptied = pin!(NUMBER.scope(1, async { NUMBER.try_get() }));
        emptied.as_mut().take_value();
        assert!(NUMBER.scope(2, emptied).await.is_err());
    });
}

#[test]
fn misuse_panics_with_the_reason() {
    assert_contains(&panic_of(|| NUMBER.get()), "outside the key's `scope`");
    NUMBER.sync_scope(1, || {
        let inside_with = || NUMBER.with(|_| NUMBER.sync_scope(2, || {}));
        assert_contains(&panic_of(inside_with), "inside `with`");
        assert_eq!(NUMBER.with(|outer| outer + NUMBER.get()), 2);
    });
}

#[test]
fn a_task_that_runs_on_the_same_thread_during_a_scope_does_not_see_it() {
    run_on(current_thread(), async || {
        let read = async || NUMBER.try_get().ok();
        let nested = NUMBER.sync_scope(1, || gpm::block_on(gpm::spawn(read())));
        assert_eq!(nested.unwrap(), None);

        let set = gpm::task::LocalSet::new();
        let local = NUMBER.scope(2, set.run_until(set.spawn_local(read()))).await;
        assert_eq!(local.unwrap(), None);
    });
}
