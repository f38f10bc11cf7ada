//! Each metric moves when its event happens, and comes back when that is over.

use crate::support::*;
use futures::future::try_join_all;
use gpm::inspect::Metrics;
use gpm::runtime::{Builder, Handle};
use gpm::task::{Status, spawn_blocking, yield_now};
use gpm::time::sleep;
use std::thread;

fn metrics() -> Metrics {
    Handle::current().metrics()
}

#[test]
fn a_new_runtime_has_idle_ps_and_nothing_else() {
    run(3, async || {
        wait_until("all are idle", || metrics().idle_procs == 3 && metrics().spinning_threads == 0);
        let m = metrics();
        assert_eq!((m.procs, m.threads, m.local_queue_depths), (3, 4, vec![0; 3]));
        assert_eq!([m.live_tasks, m.timers, m.global_queue_depth, m.blocked_threads], [0; 4]);
        assert_eq!([m.spawned_tasks, m.recycled_tasks, m.polls, m.steals, m.retakes], [0; 5]);
        assert_eq!(m.scheduling_delay.quantile(0.5), None);
    });
}

#[test]
fn tasks_polls_and_timers_are_counted_exactly() {
    for mut builder in [builder(2), Builder::current_thread()] {
        run_on(builder.build().unwrap(), async || {
            let tasks = spawn_each(500, &(), async |()| {
                yield_now().await;
                sleep(HOUR).await;
            });
            while tasks.iter().any(|task| task.status() != Status::Waiting) {
                yield_now().await;
            }
            let m = metrics();
            assert_eq!((m.live_tasks, m.spawned_tasks, m.polls, m.timers), (500, 500, 1000, 500));

            tasks.iter().for_each(|task| task.abort());
            futures::future::join_all(tasks).await;
            let m = metrics();
            assert_eq!((m.live_tasks, m.spawned_tasks, m.timers), (0, 500, 0));
        });
    }
}

#[test]
#[cfg_attr(gpm_no_recycling, ignore = "it needs cells to be recycled")]
fn steady_spawning_recycles_and_an_ended_threads_spawns_still_count() {
    run(1, async || {
        let spawner = gpm::spawn(async {
            for _ in 0..10_000 {
                gpm::spawn(async {}).await.unwrap();
            }
        });
        spawner.await.unwrap();
        let handle = Handle::current();
        thread::spawn(move || drop(handle.spawn(async {}))).join().unwrap();
        let huge = [0u8; 100_000];
        gpm::spawn(async move { huge.len() }).await.unwrap();
        let m = metrics();
        assert_eq!(m.spawned_tasks, 10_003);
        assert!((9_000..10_003).contains(&m.recycled_tasks), "{m:?}");
    });
}

#[test]
fn queue_depths_add_up_to_the_tasks_behind_a_stuck_p() {
    run_on(runtime_without_retaking(1), async || {
        let gate = Gate::default();
        gpm::spawn(with(&gate, async |gate| {
            spawn_each(10, &(), async |()| {});
            assert_eq!(metrics().local_queue_depths.len(), 1);
            gate.sleep();
        }));
        gate.arrivals().wait_for(1);
        spawn_each(1000, &(), async |()| {});
        wait_until("all are queued", || {
            let m = metrics();
            m.global_queue_depth + m.local_queue_depths[0] == 1010 && m.idle_procs == 0
        });
        gate.open();
        wait_until("all have run", || metrics().live_tasks == 0);
        assert_eq!((metrics().global_queue_depth, metrics().local_queue_depths), (0, vec![0]));
    });
}

#[test]
fn spilled_tasks_count_one_by_one() {
    run_on(runtime_without_retaking(1), async || {
        let gate = Gate::default();
        gpm::spawn(with(&gate, async |gate| {
            spawn_each(2000, &(), async |()| {});
            gate.sleep();
        }));
        gate.arrivals().wait_for(1);
        wait_until("all are queued", || {
            let m = metrics();
            m.global_queue_depth + m.local_queue_depths[0] == 2000
        });
        gate.open();
    });
}

#[test]
fn a_current_thread_runtime_counts_its_queue_and_parks() {
    run_on(Builder::current_thread().build().unwrap(), async || {
        let tasks = spawn_each(7, &(), async |()| sleep(ms(50)).await);
        assert_eq!((metrics().local_queue_depths, metrics().threads), (vec![7], 0));
        try_join_all(tasks).await.unwrap();
        while metrics().parks == 0 {
            sleep(ms(5)).await;
        }
    });
}

#[test]
fn steals_and_parks_are_counted() {
    run(2, async || {
        let spawner = gpm::spawn(async {
            while metrics().steals == 0 {
                try_join_all(spawn_each(50, &(), async |()| compute_for(ms(1) / 10)))
                    .await
                    .unwrap();
            }
        });
        spawner.await.unwrap();
        wait_until("both are idle", || metrics().idle_procs == 2);
        let before = metrics().parks;
        gpm::spawn(async {}).await.unwrap();
        wait_until("one parks again", || metrics().parks > before);
    });
}

#[test]
fn the_pool_shows_its_threads_and_its_queue() {
    run_on(builder(1).max_blocking_threads(2).build().unwrap(), async || {
        let gate = Gate::default();
        let jobs = [(); 5].map(|()| spawn_blocking(sleep_at(&gate)));
        gate.arrivals().wait_for(2);
        let m = metrics();
        assert_eq!((m.blocking_threads, m.blocking_queue_depth, m.live_tasks), (2, 3, 5));
        assert_eq!(m.threads, 4);
        gate.open();
        try_join_all(jobs).await.unwrap();
        assert_eq!(metrics().blocking_queue_depth, 0);
    });
}

#[test]
fn the_histogram_samples_how_long_tasks_were_queued() {
    run_on(runtime_without_retaking(1), async || {
        let gate = Gate::default();
        gpm::spawn(with(&gate, async |gate| gate.sleep()));
        gate.arrivals().wait_for(1);
        let tasks = spawn_each(127 * 20, &(), async |()| {});
        thread::sleep(ms(40));
        gate.open();
        try_join_all(tasks).await.unwrap();

        let delay = metrics().scheduling_delay;
        assert!((20..=21).contains(&delay.count()), "{delay:?}");
        assert!(delay.quantile(0.5).unwrap() >= ms(40) && delay.sum() >= 20 * ms(40), "{delay:?}");
        assert_eq!(delay.buckets().map(|(_, count)| count).sum::<u64>(), delay.count());
        assert!(delay.buckets().map(|(bound, _)| bound).is_sorted());
    });
}

#[test]
fn metrics_follow_set_procs_and_outlive_the_runtime() {
    watched(|| {
        let rt = runtime(4);
        let handle = rt.handle().clone();
        rt.block_on(rt.spawn(async {})).unwrap();
        handle.set_procs(2).unwrap();
        wait_until("two are idle", || handle.metrics().idle_procs == 2);
        assert_eq!((handle.metrics().procs, handle.metrics().local_queue_depths.len()), (2, 2));
        drop(rt);
        let m = handle.metrics();
        assert_eq!((m.threads, m.spawned_tasks, m.polls), (0, 1, 1));
    });
}

#[test]
fn the_count_of_live_tasks_agrees_with_their_handles_at_once() {
    run(2, async || {
        let live = || gpm::runtime::Handle::current().metrics().live_tasks;
        for _ in 0..workload(2000) {
            let task = gpm::spawn(async {});
            while !task.is_finished() {
                std::thread::yield_now();
            }
            assert_eq!(live(), 0);

            let job = gpm::task::spawn_blocking(|| {});
            while live() > 0 {
                std::thread::yield_now();
            }
            assert!(job.is_finished());
        }
    });
}

#[test]
fn a_chain_of_tasks_never_counts_as_none() {
    fn link(stop: Gate) {
        if !stop.is_open() {
            gpm::spawn(async { link(stop) });
        }
    }
    run(2, async || {
        let stop = Gate::default();
        link(stop.clone());
        for _ in 0..workload(20_000) {
            assert_ne!(gpm::runtime::Handle::current().metrics().live_tasks, 0);
        }
        stop.open();
    });
}

#[test]
fn tasks_spawned_on_several_runtimes_in_turn_are_each_counted_and_run() {
    watched(|| {
        let (runtimes, drops) = ([(); 3].map(|()| runtime(1)), Counter::default());
        for _ in 0..1000 {
            for rt in &runtimes {
                rt.spawn(hold(drops.on_drop()));
                rt.spawn(with(&drops, async |drops| drop(drops.on_drop())));
            }
        }
        drops.wait_for(3000);
        for rt in &runtimes {
            wait_until("half are left", || rt.handle().metrics().live_tasks == 1000);
            assert_eq!(rt.handle().metrics().spawned_tasks, 2000);
        }
        let handles = runtimes.map(|rt| rt.handle().clone());
        assert_eq!(drops.get(), 6000);
        assert_eq!(handles.map(|handle| handle.metrics().live_tasks), [0; 3]);
    });
}
