//! An arena of several shards.

use std::collections::HashSet;
use std::future::pending;
use std::panic::Location;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use crate::g::{Arena, Id, JoinHandle, Kind, Runnable, Schedule, create, flush_thread_cache};

struct NoScheduler;

impl Schedule for NoScheduler {
    fn schedule_here(g: Runnable) -> Result<(), Runnable> {
        Err(g)
    }

    fn schedule(&self, _: Runnable) {}

    fn is_in_syscall(&self, _: Id) -> bool {
        false
    }
}

fn new_arena(procs: usize) -> Arc<Arena> {
    Arena::new(Weak::<NoScheduler>::new(), procs)
}

/// Gs that wait for ever, each holding `BYTES`.
fn start<const BYTES: usize>(arena: &Arc<Arena>, count: usize) -> Vec<JoinHandle<()>> {
    let start_one = |_| {
        let held = [0_u8; BYTES];
        let future = async move {
            pending::<()>().await;
            std::hint::black_box(held);
        };
        let (g, join) = create(arena, Kind::Task, future, Location::caller());
        _ = g.run();
        join
    };
    (0..count).map(start_one).collect()
}

fn end(arena: &Arc<Arena>, gs: impl IntoIterator<Item = JoinHandle<()>>) {
    gs.into_iter().for_each(|join| join.cancel_here());
    flush_thread_cache(arena);
}

/// Each page holds the arena, as do the test and a thread's lists.
fn pages(arena: &Arc<Arena>) -> usize {
    flush_thread_cache(arena);
    Arc::strong_count(arena) - 1
}

#[test]
#[cfg_attr(gpm_no_recycling, ignore = "it needs cells to be recycled")]
fn shards_keep_no_more_spares_than_one_and_a_lone_spawner_reuses_them() {
    let [one, many] = [1, 64].map(|procs| {
        let arena = new_arena(procs);
        end(&arena, start::<8>(&arena, 50_000));
        let spares = pages(&arena);
        let again = start::<8>(&arena, 15_000);
        assert!(arena.counts.recycled() > 14_000);
        end(&arena, again);
        arena.close();
        assert_eq!(pages(&arena), 0);
        spares
    });
    assert!(many <= one, "{many} spare pages against {one}");
}

#[test]
#[cfg_attr(gpm_no_recycling, ignore = "it needs cells to be recycled")]
fn cells_between_survivors_are_reused_in_every_shard() {
    let arena = new_arena(64);
    let mut gs = start::<8>(&arena, 20_000);
    let mut random = fastrand::Rng::with_seed(1);
    let before = pages(&arena);
    for _ in 0..20 {
        random.shuffle(&mut gs);
        end(&arena, gs.split_off(10_000));
        gs.extend(start::<8>(&arena, 10_000));
    }
    assert!(pages(&arena) < before * 11 / 10, "{before} pages became {}", pages(&arena));
    end(&arena, gs);
    arena.close();
}

#[test]
fn walks_cover_every_shard_and_a_second_can_take_over_at_any_point() {
    for procs in [1, 5, 64, 1024] {
        for handover in [1, 500, 1500] {
            let arena = new_arena(procs);
            let mut gs = start::<8>(&arena, 2000);
            gs.extend(start::<10_000>(&arena, 3));
            let walk = arena.walk();
            let found: HashSet<_> = walk.headers().filter_map(|g| g.try_id()).collect();
            assert_eq!(found, gs.iter().map(JoinHandle::id).collect());
            drop(walk);

            let (cursor, mut steps) = (AtomicUsize::new(0), 0);
            arena.close();
            arena.cancel_from(&cursor, || {
                steps += 1;
                if steps == handover {
                    arena.cancel_from(&cursor, || {});
                    // The first walk may have claimed one.
                    assert!(gs.iter().filter(|join| !join.is_finished()).count() <= 1);
                }
            });
            assert!(gs.into_iter().all(|join| join.is_finished()));
            assert_eq!(pages(&arena), 0);
        }
    }
}
