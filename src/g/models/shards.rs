//! Walks of an arena with two shards, against cells that go back to both.

use std::panic::Location;

use super::{Rig, is_cancelled, run};
use crate::g::{Kind, create, flush_thread_cache, snapshot};

/// Enough Ps for two shards.
const PROCS: usize = 8;

#[test]
fn a_walk_finds_the_gs_of_each_shard_while_their_neighbours_pages_are_freed() {
    for is_dump in [false, true] {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(3);
        Rig::explore(builder, PROCS, move |rig| {
            rig.arena.close();
            // A page has one cell here, so the Gs go to the shards in turn.
            let ending =
                [(); 2].map(|()| create(&rig.arena, Kind::Task, async {}, Location::caller()).0);
            let staying = [(); 2].map(|()| rig.waiting(|| false));
            let ids = staying.each_ref().map(|task| task.join.id());
            let walking = rig.thread(move |rig| {
                if is_dump {
                    let found = snapshot::take(std::slice::from_ref(&rig.arena));
                    assert!(ids.iter().all(|&id| found.iter().any(|task| task.id == id)));
                } else {
                    rig.arena.cancel_all();
                }
            });
            ending.into_iter().for_each(run);
            flush_thread_cache(&rig.arena);
            walking.join().unwrap();
            if is_dump {
                rig.arena.cancel_all();
            }
            assert!(staying.into_iter().all(|task| is_cancelled(task.join)));
        });
    }
}
