//! Shutdown against a spawn: the walk finds the new G, or its spawner is told to cancel it.

use std::panic::Location;

use super::Rig;
use crate::sched::seat;
use crate::sys::ThreadProbe;

#[test]
fn a_g_spawned_during_shutdown_is_cancelled_by_one_side() {
    loom::model(|| {
        let (rig, [p]) = Rig::new();
        // With a cell in its cache, the spawner takes no lock that the walk takes.
        assert!(rig.g().run().is_none());
        // There is no thread to be had, so `close` makes the walk itself.
        let closing = rig.thread(|sched| sched.close());
        let mut spawned = None;
        // Into an empty LIFO slot, the one way that has no fence of `notify`'s.
        seat::occupy(&rig, ThreadProbe::current(), || {
            let spawn = || rig.spawn(async {}, Location::caller());
            spawned = Some(seat::lend(p.lend(None), spawn).1);
        });
        closing.join().unwrap();
        if let Ok(admitted) = spawned.unwrap() {
            assert!(admitted.is_finished(), "nobody will run or cancel the G");
        }
    });
}
