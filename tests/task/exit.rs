//! `task::exit`.

use crate::support::tasks::*;
use crate::support::*;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::{FuturesUnordered, StreamExt};
use gpm::sync::WaitGroup;
use gpm::task::{JoinSet, LocalSet, exit, spawn_blocking, yield_now};
use gpm::time::timeout;
use std::future::ready;
use std::panic::AssertUnwindSafe;

fn descend(depth: u32, log: Log<u32>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let _frame = log.on_drop(depth);
        yield_now().await;
        match depth {
            0 => exit().await,
            _ => descend(depth - 1, log.clone()).await,
        }
        unreachable!("a caller of `exit` went on");
    })
}

#[test]
fn it_ends_the_task_from_any_depth_and_runs_destructors_innermost_first() {
    for runtime in [runtime(2), current_thread(), seeded(7)] {
        run_on(runtime, async || {
            let log = Log::new();
            let task = gpm::spawn(descend(20, log.clone()));
            let id = task.id();
            let error = task.await.unwrap_err();
            assert!(error.is_exited() && !error.is_panic() && !error.is_cancelled());
            assert_eq!(error.to_string(), format!("task {id} exited"));
            assert_eq!(log.take(), Vec::from_iter(0..=20));
        });
    }
}

#[test]
fn no_combinator_can_catch_it() {
    run(2, async || {
        let mut set = JoinSet::new();
        set.spawn(async { _ = timeout(HOUR, exit()).await });
        set.spawn(async { _ = AssertUnwindSafe(exit()).catch_unwind().await });
        set.spawn(async { _ = futures::future::join(exit().map(drop), hold(())).await });
        set.spawn(async { _ = exit().now_or_never() });
        set.spawn(async { gpm::select!(_ = exit() => {}, default => {}) });
        set.spawn(async { gpm::select!(biased; _ = exit() => {}, () = ready(()) => {}) });
        set.spawn(async { _ = FuturesUnordered::from_iter([exit(), exit()]).next().await });
        while let Some(result) = set.join_next().await {
            assert!(result.unwrap_err().is_exited());
        }
    });
}

#[test]
fn it_ends_no_other_task() {
    in_a_lone_task(async {
        let group = WaitGroup::new();
        let child = Log::new();
        group.spawn(with(&child, async |child| {
            child.push(gpm::spawn(async { (yield_now().await, 7).1 }));
            exit().await
        }));
        group.wait().await;
        assert_eq!(child.take().remove(0).await.unwrap(), 7);

        let _never_polled = exit();
        yield_now().await;
    });
}

#[test]
fn a_local_task_exits_alone_even_if_its_set_runs_inside_a_task() {
    run(1, async || {
        let outer = gpm::spawn(async {
            let set = LocalSet::new();
            gpm::block_on(set.run_until(set.spawn_local(exit()))).unwrap_err()
        });
        assert!(outer.await.unwrap().is_exited());
    });
}

#[test]
fn a_panic_in_a_destructor_is_reported_as_a_panic() {
    run(1, async || {
        let task = gpm::spawn(async {
            let _bomb = on_drop(|| panic!("boom"));
            exit().await
        });
        assert!(task.await.unwrap_err().is_panic());
    });
}

#[test]
fn outside_a_task_it_panics() {
    watched(|| {
        assert_contains(&panic_of(|| runtime(1).block_on(exit())), "outside a task");
        assert_contains(&panic_of(|| current_thread().block_on(exit())), "outside a task");
        assert_contains(&panic_of(|| futures::executor::block_on(exit())), "outside a task");
    });
}

#[test]
fn inside_a_block_on_in_a_task_it_panics_instead_of_hanging() {
    for runtime in [runtime(1), current_thread()] {
        run_on(runtime, async || {
            let tasks = [
                gpm::spawn(async { gpm::block_on(exit()) }),
                gpm::spawn(async { futures::executor::block_on(exit()) }),
                spawn_blocking(|| gpm::block_on(exit())),
            ];
            for task in tasks {
                assert_contains(&task.await.unwrap_err().to_string(), "inside a block_on");
            }
        });
    }
}
