//! Wherever the runtime calls user code, a panic is contained.

use crate::support::*;
use futures::future::join_all;
use gpm::runtime::{Handle, Runtime};
use gpm::task::{JoinError, Status, block_in_place, spawn_blocking, yield_now};
use gpm::time::sleep;
use std::future::{poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

fn bomb() -> impl Send + Sync + 'static {
    on_drop(|| panic!("bomb"))
}

/// A future that holds a bomb until it is dropped, and answers every poll with `outcome`.
fn future_with_bomb<T>(outcome: fn() -> Poll<T>) -> impl Future<Output = T> {
    let bomb = bomb();
    poll_fn(move |_| {
        let _ = &bomb;
        outcome()
    })
}

#[track_caller]
fn assert_panicked<T>(result: Result<T, JoinError>, message: &str) {
    let error = result.err().expect("the task succeeded");
    assert_eq!(panic_message(&*error.into_panic()), message);
}

/// Runs `scenario`, then checks that the runtime still does everything and shuts down. It has one
/// P, one pool thread and no retaking, so the loss of any thread shows.
fn assert_survives(scenario: impl AsyncFnOnce() + Send + 'static) {
    let mut builder = builder(1);
    builder.max_retaken_threads(0).max_blocking_threads(1);
    run_on(builder.build().unwrap(), async || {
        scenario().await;
        let check = gpm::spawn(async {
            sleep(ms(1)).await;
            spawn_blocking(|| 7).await.unwrap()
        });
        assert_eq!(check.await.unwrap(), 7);
    });
}

#[test]
fn a_panic_ends_only_its_task() {
    assert_survives(async || {
        let drops = Counter::default();
        let tasks = (0..20).map(|i| {
            let guard = drops.on_drop();
            gpm::spawn(async move {
                let _guard = guard;
                yield_now().await;
                assert!(i % 2 == 0, "odd");
            })
        });
        for (i, result) in join_all(tasks).await.into_iter().enumerate() {
            match i % 2 {
                0 => result.unwrap(),
                _ => assert_panicked(result, "odd"),
            }
        }
        assert_eq!(drops.get(), 20);
    });
}

#[test]
fn a_panic_in_blocking_code_reaches_the_joiner() {
    assert_survives(async || {
        assert_panicked(spawn_blocking(|| panic!("job")).await, "job");
        let in_place = gpm::spawn(async { block_in_place(|| panic!("in place")) });
        assert_panicked(in_place.await, "in place");
        let nested = gpm::spawn(async { gpm::block_on(async { panic!("nested") }) });
        assert_panicked(nested.await, "nested");
    });
}

#[test]
fn a_task_carries_on_after_catching_a_panic_from_block_in_place() {
    assert_survives(async || {
        let task = gpm::spawn(async {
            assert!(catch_unwind(|| block_in_place(|| panic!("caught"))).is_err());
            gpm::spawn(sleep(ms(1))).await.unwrap();
        });
        task.await.unwrap();
    });
}

#[test]
fn a_panic_in_a_futures_destructor_reaches_the_joiner() {
    assert_survives(async || {
        let finished = gpm::spawn(future_with_bomb(|| Poll::Ready(())));
        assert_panicked(finished.await, "bomb");

        let aborted = gpm::spawn(future_with_bomb(|| Poll::<()>::Pending));
        aborted.abort();
        assert_panicked(aborted.await, "bomb");

        let twice = gpm::spawn(future_with_bomb::<()>(|| panic!("poll")));
        assert!(twice.await.unwrap_err().is_panic());

        // The output is discarded in favour of the panic, and panics too.
        let output_too = gpm::spawn(future_with_bomb(|| Poll::Ready(bomb())));
        assert_panicked(output_too.await, "bomb");
    });
}

#[test]
fn the_fields_of_a_future_that_panics_are_dropped_once_and_in_the_unwind() {
    assert_survives(async || {
        let (in_unwind, drops) = (Counter::default(), Counter::default());
        let witness = with(&in_unwind, |in_unwind| {
            on_drop(move || _ = std::thread::panicking().then(|| in_unwind.bump()))
        });
        let fields = (witness, drops.on_drop(), bomb());
        let task = gpm::spawn(poll_fn(move |_| -> Poll<()> {
            let _ = &fields;
            panic!("poll")
        }));
        assert_panicked(task.await, "poll");
        assert_eq!((in_unwind.get(), drops.get()), (1, 1));
    });
}

#[test]
fn a_panic_in_a_detached_tasks_output_or_payload_is_contained() {
    assert_survives(async || {
        // The handles go before the tasks can run, so the runtime is left to drop what they give.
        let parent = gpm::spawn(async {
            gpm::spawn(ready(bomb()));
            gpm::spawn(async { panic_any(bomb()) });
            gpm::spawn(ready(on_drop(|| panic_any(bomb()))));
            yield_now().await;
        });
        parent.await.unwrap();

        let gate = Gate::default();
        let job_gate = gate.clone();
        drop(spawn_blocking(move || {
            job_gate.sleep();
            bomb()
        }));
        gate.open();
    });
}

#[test]
fn dropping_a_handle_contains_a_panic_in_the_outputs_destructor() {
    assert_survives(async || {
        let task = gpm::spawn(ready(bomb()));
        wait_for_status(&task, Status::Dead);
        drop(task);
    });
}

#[test]
fn a_panic_in_an_aborted_jobs_destructor_reaches_the_joiner() {
    assert_survives(async || {
        let gate = Gate::default();
        spawn_blocking(sleep_at(&gate));
        let bomb = bomb();
        let queued = spawn_blocking(|| std::mem::forget(bomb));
        queued.abort();
        gate.open();
        assert_panicked(queued.await, "bomb");
    });
}

struct PanicsOnWake(Counter);

impl Wake for PanicsOnWake {
    fn wake(self: Arc<Self>) {
        self.0.bump();
        panic!("waker");
    }
}

/// Leaves a waker that panics with `future`, and waits until the runtime has called it.
fn wake_panics(future: impl Future, then: impl FnOnce()) {
    let wakes = Counter::default();
    let waker = Waker::from(Arc::new(PanicsOnWake(wakes.clone())));
    let mut future = pin!(future);
    if future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        then();
        wakes.wait_for(1);
    }
}

#[test]
fn a_panic_in_a_joiners_waker_is_contained() {
    assert_survives(async || {
        let gate = Gate::default();
        let task = gpm::spawn(with(&gate, async |gate| gate.sleep()));
        wake_panics(task, || gate.open());
    });
}

#[test]
fn a_panic_in_a_timers_waker_spares_the_timers_due_with_it() {
    assert_survives(async || {
        let deadline = gpm::time::Instant::now() + ms(50);
        let others = [(); 10].map(|()| gpm::spawn(gpm::time::sleep_until(deadline)));
        wake_panics(gpm::time::sleep_until(deadline), || ());
        for other in others {
            other.await.unwrap();
        }
    });
}

#[test]
fn a_panic_in_a_sockets_waker_is_contained() {
    assert_survives(async || {
        let listener = gpm::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let connect = || drop(std::net::TcpStream::connect(listener.local_addr().unwrap()));
        wake_panics(listener.accept(), connect);
        listener.accept().await.unwrap();
    });
}

#[test]
fn panicking_destructors_do_not_stop_shutdown() {
    watched(|| {
        let rt = runtime(2);
        let tasks = [(); 10].map(|()| rt.spawn(future_with_bomb(|| Poll::<()>::Pending)));
        drop(rt);
        for task in tasks {
            assert!(task.is_finished());
            assert_panicked(futures::executor::block_on(task), "bomb");
        }
    });
}

#[test]
fn a_panic_in_block_on_reaches_the_caller_and_leaves_the_runtime_usable() {
    watched(|| {
        let rt = runtime(1);
        let caught = catch_unwind(AssertUnwindSafe(|| rt.block_on(async { panic!("main") })));
        assert_eq!(panic_message(&*caught.unwrap_err()), "main");
        assert!(Handle::try_current().is_err());
        assert_eq!(rt.block_on(rt.spawn(async { 7 })).unwrap(), 7);
    });
}

#[test]
fn a_runtime_dropped_by_a_panic_still_runs_destructors() {
    watched(|| {
        let drops = Counter::default();
        let caught = catch_unwind(AssertUnwindSafe(|| {
            let rt: Runtime = runtime(1);
            rt.spawn(hold((drops.on_drop(), bomb())));
            panic!("owner");
        }));
        assert_eq!(panic_message(&*caught.unwrap_err()), "owner");
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn panicking_thread_hooks_lose_no_thread() {
    watched(|| {
        let (starts, stops) = (Counter::default(), Counter::default());
        let (started, stopped) = (starts.clone(), stops.clone());
        let rt = builder(1)
            .max_blocking_threads(1)
            .thread_keep_alive(ms(1))
            .on_thread_start(move || panic!("start {}", started.bump()))
            .on_thread_stop(move || panic!("stop {}", stopped.bump()))
            .build()
            .unwrap();
        for round in 1..=3 {
            assert_eq!(rt.block_on(rt.spawn(async { 1 })).unwrap(), 1);
            assert_eq!(rt.block_on(rt.spawn_blocking(|| 2)).unwrap(), 2);
            // The pool's only thread retires, so the next round needs its place.
            stops.wait_for(round);
        }
        drop(rt);
        assert_eq!(starts.get(), stops.get());
    });
}
