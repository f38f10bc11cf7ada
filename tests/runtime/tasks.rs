//! Ids, `JoinError`, and futures of unusual shapes.

use crate::support::*;
use futures::future::join_all;
use futures::task::SpawnExt;
use gpm::runtime::Handle;
use gpm::task::{self, Status, yield_now};
use std::collections::HashSet;
use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::io;
use std::sync::mpsc;
use std::task::Poll;

#[test]
fn a_task_sees_the_id_that_its_handle_shows() {
    run(2, async || {
        let task = gpm::spawn(async {
            let before = task::id();
            yield_now().await;
            assert_eq!(task::try_id(), Some(before));
            assert_eq!(task::block_in_place(task::id), before);
            gpm::block_on(gpm::spawn(async {})).unwrap();
            task::id()
        });
        assert_eq!(task.id(), task.await.unwrap());

        let job = task::spawn_blocking(task::id);
        assert_eq!(job.id(), job.await.unwrap());
    });
}

#[test]
fn ids_are_not_reused_with_cells_or_across_runtimes() {
    watched(|| {
        let mut seen = HashSet::new();
        for rt in [runtime(2), runtime(2)] {
            for _ in 0..50 {
                let ids = rt.block_on(rt.spawn(async {
                    join_all((0..100).map(|_| gpm::spawn(async { task::id() }))).await
                }));
                for id in ids.unwrap() {
                    assert!(seen.insert(id.unwrap()));
                }
            }
        }
        let shown: HashSet<_> = seen.iter().map(ToString::to_string).collect();
        assert_eq!(shown.len(), 10_000);
    });
}

#[test]
fn there_is_no_id_outside_a_task() {
    assert_eq!(task::try_id(), None);
    assert!(std::panic::catch_unwind(task::id).is_err());
    run(1, async || assert_eq!(task::try_id(), None));
}

#[test]
fn a_futures_destructor_sees_its_tasks_id_however_it_ends() {
    watched(|| {
        let rt = runtime(1);
        let (report, reports) = mpsc::channel();
        let spawn = |outcome: fn() -> Poll<()>| {
            let report = report.clone();
            let guard = on_drop(move || report.send(task::try_id()).unwrap());
            // The guard goes with the future, not during its last poll.
            rt.spawn(poll_fn(move |_| {
                let _ = &guard;
                outcome()
            }))
        };

        let finished = spawn(|| Poll::Ready(()));
        assert_eq!(reports.recv().unwrap(), Some(finished.id()));

        let panicked = spawn(|| panic!("boom"));
        assert_eq!(reports.recv().unwrap(), Some(panicked.id()));

        let aborted = spawn(|| Poll::Pending);
        aborted.abort();
        assert_eq!(reports.recv().unwrap(), Some(aborted.id()));

        let abandoned = spawn(|| Poll::Pending);
        drop(rt);
        assert_eq!(reports.recv().unwrap(), Some(abandoned.id()));
    });
}

#[test]
fn an_unclaimed_outputs_destructor_sees_its_tasks_id() {
    run(1, async || {
        let (report, reports) = mpsc::channel();
        let output = on_drop(move || report.send(task::try_id()).unwrap());
        let task = gpm::spawn(std::future::ready(output));
        wait_for_status(&task, Status::Dead);
        let id = task.id();
        drop(task);
        assert_eq!(reports.recv().unwrap(), Some(id));
        assert_eq!(task::try_id(), None);
    });
}

#[test]
fn a_join_error_describes_a_panic() {
    run(1, async || {
        let task = gpm::spawn(async { panic!("boom {}", black_box(7)) });
        let id = task.id();
        let error = task.await.unwrap_err();
        assert!(error.is_panic() && !error.is_cancelled());
        assert_eq!(error.id(), id);
        let shown = error.to_string();
        assert!(shown.contains(&format!("task {id} panicked")), "{shown}");
        assert!(shown.contains("boom 7"), "{shown}");
        assert!(format!("{error:?}").contains("boom 7"));
        assert_eq!(panic_message(&*error.into_panic()), "boom 7");
    });
}

#[test]
fn a_join_error_carries_any_panic_payload() {
    run(1, async || {
        let task = gpm::spawn(async { std::panic::panic_any(7_u8) });
        let error = task.await.unwrap_err();
        assert!(error.to_string().contains("panicked"));
        assert_eq!(error.try_into_panic().unwrap().downcast_ref(), Some(&7_u8));
    });
}

#[test]
fn a_join_error_describes_a_cancellation() {
    run(1, async || {
        let task = gpm::spawn(pending::<()>());
        let id = task.id();
        task.abort();
        let error = task.await.unwrap_err();
        assert!(error.is_cancelled() && !error.is_panic());
        assert_eq!(error.id(), id);
        assert_eq!(error.to_string(), format!("task {id} was cancelled"));
        let error = io::Error::from(error.try_into_panic().unwrap_err());
        assert_eq!(error.kind(), io::ErrorKind::Other);
        assert!(error.to_string().contains("cancelled"));
    });
}

#[test]
fn a_waiting_task_that_nothing_refers_to_lives_until_shutdown() {
    watched(|| {
        let rt = runtime(1);
        let drops = Counter::default();
        let task = rt.spawn(hold(drops.on_drop()));
        wait_for_status(&task, Status::Waiting);
        drop(task);
        settle();
        assert_eq!(drops.get(), 0);
        drop(rt);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_handle_is_a_futures_spawner() {
    watched(|| {
        let rt = runtime(3);
        let handle = rt.handle().clone();
        let procs = handle.spawn_with_handle(async { Handle::current().procs() });
        assert_eq!(rt.block_on(procs.unwrap()), 3);
        drop(rt);
        let refused = SpawnExt::spawn(&handle, async {});
        assert!(refused.unwrap_err().is_shutdown());
    });
}

/// A future of about `N` bytes that waits once, and checks that it was neither moved nor damaged.
fn sized<const N: usize>() -> impl Future<Output = usize> {
    let bytes = [N as u8; N];
    let mut address = None;
    poll_fn(move |cx| {
        assert!(bytes.iter().all(|&byte| byte == N as u8));
        let here = bytes.as_ptr().addr();
        if let Some(before) = address.replace(here) {
            assert_eq!(before, here);
            return Poll::Ready(N);
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

#[test]
fn futures_and_outputs_of_many_sizes_share_the_free_lists() {
    async fn check<const N: usize>() {
        for task in [(); 20].map(|()| gpm::spawn(sized::<N>())) {
            assert_eq!(task.await.unwrap(), N);
        }
        // An output far larger than its future.
        assert_eq!(gpm::spawn(async { [9_u8; N] }).await.unwrap(), [9; N]);
    }
    run(2, async || {
        for _ in 0..10 {
            check::<0>().await;
            check::<1>().await;
            check::<41>().await;
            check::<200>().await;
            check::<1000>().await;
            check::<2049>().await;
            check::<9000>().await;
        }
    });
}

#[test]
fn an_over_aligned_future_and_output_are_aligned() {
    macro_rules! check {
        ($($align:literal),*) => {$({
            #[repr(align($align))]
            struct Aligned(u8);
            let tasks = (0..20).map(|i| gpm::spawn(async move {
                let value = Aligned(i);
                yield_now().await;
                assert_eq!(black_box(&raw const value).addr() % $align, 0);
                value
            }));
            for (i, value) in join_all(tasks).await.into_iter().enumerate() {
                assert_eq!(usize::from(value.unwrap().0), i);
            }
        })*};
    }
    run(2, async || {
        check!(16, 32, 64, 128, 4096);
    });
}

#[test]
fn a_very_large_future_is_moved_to_the_heap_at_the_entry_point() {
    const SIZE: usize = 512 << 10;
    fn spawn_one() -> task::JoinHandle<usize> {
        gpm::spawn(sized::<SIZE>())
    }
    // A stack overflow aborts the process.
    isolated(|| {
        // The runtime's stacks have no room for one copy, and the caller's for only a few.
        let rt = builder(1).thread_stack_size(SIZE / 2).build().unwrap();
        let caller = std::thread::Builder::new().stack_size(7 * SIZE);
        let caller = caller.spawn(move || {
            let _inside = rt.enter();
            let run = |task| rt.block_on(task);
            assert_eq!(run(spawn_one()).unwrap(), SIZE);
            assert_eq!(run(on_a_fresh_frame(|| rt.spawn(sized::<SIZE>()))).unwrap(), SIZE);
            assert_eq!(on_a_fresh_frame(|| rt.block_on(sized::<SIZE>())), SIZE);
            assert_eq!(on_a_fresh_frame(|| gpm::block_on(sized::<SIZE>())), SIZE);
        });
        caller.unwrap().join().unwrap();
    });
}

/// Keeps a call's temporaries out of the caller's frame, where a debug build would add them up.
#[inline(never)]
fn on_a_fresh_frame<T>(call: impl FnOnce() -> T) -> T {
    call()
}
