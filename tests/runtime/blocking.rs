//! Declared blocking: `spawn_blocking`, `block_in_place` and nested `block_on`.

use crate::support::*;
use futures::channel::oneshot;
use futures::future::{join_all, try_join_all};
use gpm::runtime::Handle;
use gpm::task::{Status, block_in_place, spawn_blocking, yield_now};
use gpm::time::sleep;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc;
use std::thread;

fn with_pool_of(threads: usize, test: impl AsyncFnOnce() + Send + 'static) {
    let mut builder = builder(1);
    builder.max_retaken_threads(0).max_blocking_threads(threads);
    run_on(builder.build().unwrap(), test);
}

#[test]
fn a_job_runs_beside_the_tasks_with_status_syscall() {
    with_pool_of(1, async || {
        let gate = Gate::default();
        let job = spawn_blocking(sleep_at(&gate));
        gate.arrivals().wait_for(1);
        assert_eq!(job.status(), Status::Syscall);
        gpm::spawn(sleep(ms(1))).await.unwrap();
        assert!(!job.is_finished());
        gate.open();
        job.await.unwrap();
    });
}

#[test]
fn jobs_beyond_the_cap_queue() {
    with_pool_of(3, async || {
        let gate = Gate::default();
        let jobs = [(); 20].map(|()| spawn_blocking(sleep_at(&gate)));
        gate.arrivals().wait_for(3);
        settle();
        assert_eq!(gate.arrivals().get(), 3);
        let queued = jobs.iter().filter(|job| job.status() == Status::Runnable);
        assert_eq!(queued.count(), 17);
        gate.open();
        try_join_all(jobs).await.unwrap();
    });
}

#[test]
fn queued_jobs_start_in_order() {
    with_pool_of(1, async || {
        let order = Counter::default();
        let jobs = (0..100).map(|_| {
            let order = order.clone();
            spawn_blocking(move || order.bump())
        });
        assert_eq!(try_join_all(jobs).await.unwrap(), Vec::from_iter(1..=100));
    });
}

#[test]
fn no_job_waits_behind_another_while_the_pool_has_room() {
    with_pool_of(8, async || {
        // Later rounds find idle threads, which must be neither missed nor counted twice.
        for round in 0..100 {
            let (gate, jobs) = (Gate::default(), round % 8 + 1);
            let handles = Vec::from_iter((0..jobs).map(|_| spawn_blocking(sleep_at(&gate))));
            gate.arrivals().wait_for(jobs);
            gate.open();
            try_join_all(handles).await.unwrap();
        }
    });
}

#[test]
fn an_idle_pool_thread_is_reused() {
    with_pool_of(512, async || {
        let mut threads = HashSet::new();
        for _ in 0..50 {
            threads.insert(spawn_blocking(|| thread::current().id()).await.unwrap());
            sleep(ms(1)).await;
        }
        assert!(threads.len() < 25, "{} threads", threads.len());
    });
}

#[test]
fn a_job_that_arrives_as_the_last_thread_retires_still_runs() {
    let keep_alive = std::time::Duration::from_micros(100);
    let mut builder = builder(1);
    builder.max_blocking_threads(1).thread_keep_alive(keep_alive);
    run_on(builder.build().unwrap(), async move || {
        for round in 0..1000 {
            assert_eq!(spawn_blocking(move || round).await.unwrap(), round);
            compute_for(keep_alive * (round % 100) / 30);
        }
    });
}

#[test]
fn abort_cancels_a_job_only_if_it_has_not_started() {
    with_pool_of(1, async || {
        let gate = Gate::default();
        let [started, queued] = [(); 2].map(|()| spawn_blocking(sleep_at(&gate)));
        gate.arrivals().wait_for(1);
        started.abort();
        queued.abort();
        gate.open();
        started.await.unwrap();
        assert!(queued.await.unwrap_err().is_cancelled());
        assert_eq!(gate.arrivals().get(), 1);
    });
}

#[test]
fn a_detached_job_runs_and_its_output_is_dropped() {
    with_pool_of(1, async || {
        let drops = Counter::default();
        let counter = drops.clone();
        drop(spawn_blocking(move || counter.on_drop()));
        drops.wait_for(1);
    });
}

#[test]
fn a_job_can_use_its_runtime() {
    run(3, async || {
        let job = spawn_blocking(|| {
            let procs = gpm::spawn(async { Handle::current().procs() });
            let inner_job = spawn_blocking(|| Handle::current().procs());
            Handle::current().block_on(async {
                sleep(ms(1)).await;
                [procs.await.unwrap(), inner_job.await.unwrap()]
            })
        });
        assert_eq!(job.await.unwrap(), [3, 3]);
    });
}

#[test]
fn block_in_place_hands_over_the_p_with_all_that_it_holds() {
    run_on(runtime_without_retaking(1), async || {
        let task = gpm::spawn(async {
            let (done, results) = mpsc::channel();
            // One task waits on a timer, one is in the ring and one in the LIFO slot.
            for delay in [20, 0, 0] {
                gpm::spawn(with(&done, async move |done| {
                    sleep(ms(delay)).await;
                    done.send(()).unwrap();
                }));
                if delay > 0 {
                    yield_now().await;
                }
            }
            drop(done);
            block_in_place(|| results.iter().count())
        });
        assert_eq!(task.await.unwrap(), 3);
    });
}

#[test]
fn block_in_place_stays_on_its_thread_and_may_borrow_and_nest() {
    run(1, async || {
        let task = gpm::spawn(async {
            let mut threads = vec![thread::current().id()];
            block_in_place(|| block_in_place(|| threads.push(thread::current().id())));
            block_in_place(|| threads.push(thread::current().id()));
            threads
        });
        let threads = task.await.unwrap();
        assert_eq!(threads, [threads[0]; 3]);
    });
}

#[test]
fn a_task_is_running_again_after_block_in_place() {
    run_on(runtime_without_retaking(1), async || {
        let gate = Gate::default();
        let task = gpm::spawn(with(&gate, async |gate| {
            block_in_place(|| ());
            gate.spin();
        }));
        gate.arrivals().wait_for(1);
        assert_eq!(task.status(), Status::Running);
        gate.open();
    });
}

#[test]
fn block_in_place_just_calls_the_closure_where_there_is_no_p() {
    assert_eq!(block_in_place(|| 1), 1);
    run(1, async || {
        assert_eq!(block_in_place(|| 2), 2);
        assert_eq!(spawn_blocking(|| block_in_place(|| 3)).await.unwrap(), 3);
    });
}

#[test]
fn declared_hand_offs_ignore_the_cap_on_retaken_threads() {
    run_on(builder(1).max_retaken_threads(1).build().unwrap(), async || {
        let gate = Gate::default();
        let blocked = spawn_each(20, &gate, async |gate| block_in_place(|| gate.sleep()));
        gate.arrivals().wait_for(20);
        gate.open();
        try_join_all(blocked).await.unwrap();
    });
}

#[test]
fn hand_offs_pass_the_bound_while_they_wait_for_a_task_that_has_no_thread() {
    let rt = builder(1).max_blocking_threads(2).max_retaken_threads(2).build().unwrap();
    run_on(rt, async || {
        let gate = Gate::default();
        let blocked = spawn_each(12, &gate, async |gate| block_in_place(|| gate.sleep()));
        gate.arrivals().wait_for(12);
        // These are beyond the bound too, and wait for each other.
        let both = Arc::new(std::sync::Barrier::new(2));
        let jobs = [Arc::clone(&both), both].map(|both| spawn_blocking(move || _ = both.wait()));
        try_join_all(jobs).await.unwrap();
        gate.open();
        try_join_all(blocked).await.unwrap();
    });
}

#[test]
fn procs_still_bounds_the_tasks_that_start_after_many_hand_offs() {
    run_on(runtime_without_retaking(2), async || {
        let churn = spawn_each(20, &(), async |()| {
            for _ in 0..20 {
                block_in_place(thread::yield_now);
                yield_now().await;
            }
        });
        try_join_all(churn).await.unwrap();

        let gate = Gate::default();
        spawn_each(5, &gate, async |gate| gate.sleep());
        gate.arrivals().wait_for(2);
        settle();
        assert_eq!(gate.arrivals().get(), 2);
        gate.open();
    });
}

/// What a synchronous library might wait for: a task, a timer and a job.
async fn library_call() -> u32 {
    sleep(ms(1)).await;
    gpm::spawn(async { 3 }).await.unwrap() + spawn_blocking(|| 4).await.unwrap()
}

#[test]
fn block_on_inside_a_task_works_even_on_one_p_without_retaking() {
    run_on(runtime_without_retaking(1), async || {
        let task = gpm::spawn(async {
            let other = runtime(1);
            [
                gpm::block_on(library_call()),
                Handle::current().block_on(library_call()),
                other.block_on(library_call()),
                block_in_place(|| gpm::block_on(library_call())),
                gpm::block_on(async { gpm::block_on(library_call()) }),
            ]
        });
        assert_eq!(task.await.unwrap(), [7; 5]);
    });
}

#[test]
fn a_foreign_block_on_inside_a_task_works() {
    for rt in [runtime(1), runtime_without_retaking(2)] {
        run_on(rt, async || {
            let task = gpm::spawn(async { futures::executor::block_on(library_call()) });
            assert_eq!(task.await.unwrap(), 7);
        });
    }
}

#[test]
fn an_inner_block_on_does_not_swallow_a_wake_for_the_outer_one() {
    run(1, async || {
        let (wake, woken) = oneshot::channel();
        let (outer, inner) = futures::join!(woken, async {
            wake.send(1).unwrap();
            gpm::block_on(library_call())
        });
        assert_eq!((outer, inner), (Ok(1), 7));
    });
}

#[test]
fn a_chain_of_tasks_can_each_block_on_the_next() {
    fn depth(left: u32) -> u32 {
        match left {
            0 => 0,
            _ => 1 + gpm::block_on(gpm::spawn(async move { depth(left - 1) })).unwrap(),
        }
    }
    run_on(runtime_without_retaking(1), async || {
        let chains = join_all([(); 3].map(|()| gpm::spawn(async { depth(20) }))).await;
        assert!(chains.into_iter().all(|chain| chain.unwrap() == 20));
    });
}

#[test]
fn a_timer_that_fires_just_before_a_task_blocks_still_wakes_its_own_task() {
    const TIMERS: u32 = 200;
    run_on(runtime_without_retaking(1), async || {
        let (gate, fired) = (Gate::default(), Counter::default());
        let parent = gpm::spawn(with(&(gate.clone(), fired.clone()), async |(gate, fired)| {
            for n in 1..=TIMERS {
                gpm::spawn(with(&fired, async move |fired| {
                    sleep(ms(50) * n / TIMERS).await;
                    fired.bump();
                }));
            }
            yield_now().await;
            // Enough to overflow the ring: a thread takes from the overflow as it serves timers.
            spawn_each(400, &gate, async |gate| block_in_place(|| gate.sleep()))
        }));
        fired.wait_for(TIMERS as usize);
        gate.open();
        try_join_all(parent.await.unwrap()).await.unwrap();
    });
}

#[test]
fn a_task_that_finds_no_p_after_blocking_in_place_keeps_its_worker_index() {
    run_on(runtime_without_retaking(1), async || {
        let task = gpm::spawn(async {
            let gate = Gate::default();
            gpm::spawn(with(&gate, async |gate| gate.sleep()));
            let during = gpm::task::block_in_place(|| {
                gate.arrivals().wait_for(1);
                gpm::runtime::worker_index()
            });
            let after = gpm::runtime::worker_index();
            gate.open();
            (during, after)
        });
        assert_eq!(task.await.unwrap(), (None, Some(0)));
    });
}
