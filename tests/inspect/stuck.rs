//! A dump accuses a task only if nothing can ever wake it.

use crate::common::*;
use crate::support::*;
use futures::StreamExt;
use futures::channel::oneshot;
use futures::future::select;
use futures::stream::FuturesUnordered;
use gpm::inspect::Stuck;
use gpm::runtime::Handle;
use gpm::task::{Id, JoinHandle, Status};
use gpm::time::{sleep, timeout};
use std::future::{pending, poll_fn};
use std::sync::mpsc;
use std::task::Poll;

/// Starts `size` tasks that each run `join(place, next)` on the next one's handle, and gives their
/// ids once all wait in it.
fn ring<F>(size: usize, join: impl Fn(usize, JoinHandle<()>) -> F) -> Vec<Id>
where
    F: Future<Output = ()> + Send + 'static,
{
    let arrived = Counter::default();
    let start = |_| {
        let (sender, body) = oneshot::channel::<F>();
        let task = gpm::spawn(with(&arrived, async |arrived| {
            let body = body.await.ok().unwrap();
            arrived.bump();
            body.await;
        }));
        (sender, task)
    };
    let (senders, mut tasks): (Vec<_>, Vec<_>) = (0..size).map(start).unzip();
    let ids: Vec<_> = tasks.iter().map(JoinHandle::id).collect();
    tasks.rotate_left(1);
    for (place, (sender, next)) in senders.into_iter().zip(tasks).enumerate() {
        assert!(sender.send(join(place, next)).is_ok());
    }
    arrived.wait_for(size);
    wait_until("all wait", || {
        Handle::current().dump().tasks().iter().all(|task| task.status() == Status::Waiting)
    });
    ids
}

fn accused() -> Vec<(Id, Stuck)> {
    let dump = Handle::current().dump();
    let mut accused: Vec<_> =
        dump.tasks().iter().filter_map(|task| Some((task.id(), task.stuck()?))).collect();
    accused.sort_by_key(|&(id, _)| id);
    accused
}

#[test]
fn a_task_with_no_waker_is_stuck_and_is_printed_first() {
    run(2, async || {
        let sleepers = spawn_each(10, &(), async |()| sleep(HOUR).await);
        sleepers.iter().for_each(|task| wait_for_status(task, Status::Waiting));
        let task = gpm::spawn(pending::<()>());
        // Handles are not wakers.
        let _abort = task.abort_handle();
        assert_eq!(once_waiting(&task).stuck(), Some(Stuck::NoWaker));
        let text = Handle::current().dump().to_string();
        assert_eq!(text.lines().nth(2), Some("1 task Waiting: other [STUCK: no waker left]"));
    });
}

#[test]
fn a_task_is_stuck_only_once_an_outside_thread_drops_its_waker() {
    run(2, async || {
        let (sender, wakers) = mpsc::channel();
        let task = gpm::spawn(poll_fn(move |cx| {
            sender.send(cx.waker().clone()).unwrap();
            Poll::<()>::Pending
        }));
        let waker = wakers.recv_timeout(DEADLINE).unwrap();
        assert_eq!(once_waiting(&task).stuck(), None);
        drop(waker);
        assert_eq!(info(&task).stuck(), Some(Stuck::NoWaker));
    });
}

#[test]
fn cycles_of_joins_are_stuck_from_a_self_join_up() {
    for size in [1, 2, 3, workload(5000)] {
        run(2, async move || {
            let mut ids = ring(size, async |_, next| next.await.unwrap());
            ids.sort();
            assert!(accused().into_iter().eq(ids.into_iter().map(|id| (id, Stuck::JoinCycle))));
            let text = Handle::current().dump().to_string();
            assert!(text.contains("Waiting: join [STUCK: cycle of joins]"), "{text}");
        });
    }
}

#[test]
fn a_chain_of_joins_is_no_cycle() {
    run(2, async || {
        let first = gpm::spawn(sleep(HOUR));
        let last = (0..10).fold(first, |next, _| gpm::spawn(async { next.await.unwrap() }));
        wait_for_status(&last, Status::Waiting);
        settle();
        assert_eq!(accused(), []);
    });
}

#[test]
fn a_cycle_with_a_timeout_in_it_is_not_accused() {
    run(2, async || {
        ring(3, async |place, next| match place {
            0 => drop(timeout(HOUR, next).await),
            _ => drop(next.await),
        });
        assert_eq!(accused(), []);
    });
}

#[test]
fn a_cycle_that_an_outside_thread_can_break_is_not_accused() {
    for is_behind_one_waker in [false, true] {
        run(2, async move || {
            let (rescue, rescued) = oneshot::channel::<()>();
            let rescued = std::sync::Mutex::new(Some(rescued));
            ring(2, |_, next| {
                let rescued = rescued.lock().unwrap().take();
                async move {
                    match rescued {
                        None => drop(next.await),
                        // It keeps one waker of the task's, and gives its own to the join.
                        Some(rescued) if is_behind_one_waker => {
                            let mut both = FuturesUnordered::from_iter([select(next, rescued)]);
                            both.next().await;
                        }
                        Some(rescued) => drop(select(next, rescued).await),
                    }
                }
            });
            assert_eq!(accused(), []);
            rescue.send(()).unwrap();
            wait_until("both end", || Handle::current().dump().tasks().is_empty());
        });
    }
}

#[test]
fn a_task_that_joins_another_runtimes_task_or_a_job_is_not_accused() {
    run(2, async || {
        let (other, gate) = (runtime(1), Gate::default());
        let across = gpm::spawn(other.spawn(async { sleep(HOUR).await }));
        let on_job = gpm::spawn(gpm::task::spawn_blocking(sleep_at(&gate)));
        assert_eq!((once_waiting(&across).stuck(), once_waiting(&on_job).stuck()), (None, None));
        gate.open();
    });
}
