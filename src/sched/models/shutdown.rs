//! Shutdown against a spawn: the walk finds the new G, or its spawner is told to cancel it.

use std::panic::Location;
use std::time::Duration;

use super::Rig;
use crate::g::{self, Kind};
use crate::sched::{Sched, seat};

#[test]
fn a_g_spawned_during_shutdown_is_cancelled_by_one_side() {
    loom::model(|| {
        let (rig, [p]) = Rig::new();
        // With a cell in its cache, the spawner takes no lock that the walk takes.
        assert!(matches!(rig.g().run(), g::Next::Nothing));
        // There is no thread to be had, so `close` makes the walk itself.
        let closing = rig.thread(|sched| sched.close());
        let (g, join) = g::create(&rig.heap, Kind::Task, async {}, Location::caller());
        let mut is_admitted = false;
        // Into an empty LIFO slot, the one way that has no fence of `notify`'s.
        seat::occupy(&rig, || {
            seat::lend(p.lend(None));
            is_admitted = rig.admit(g);
            seat::reclaim(&rig);
        });
        closing.join().unwrap();
        assert!(!is_admitted || join.is_finished(), "nobody will run or cancel the G");
    });
}

#[test]
fn a_g_spawned_during_shutdown_from_outside_or_by_a_driver_is_cancelled_by_one_side() {
    for (is_solo, is_driving) in [(false, false), (true, false), (true, true)] {
        loom::model(move || {
            let rig = match is_solo {
                true => Rig(Sched::solo(None, false, Duration::MAX).unwrap().0),
                false => Rig::new::<1>().0,
            };
            let _driver = is_driving.then(|| rig.try_drive());
            assert!(matches!(rig.g().run(), g::Next::Nothing));
            let closing = rig.thread(|sched| sched.close());
            let (g, join) = g::create(&rig.heap, Kind::Task, async {}, Location::caller());
            let is_admitted = rig.admit(g);
            closing.join().unwrap();
            assert!(!is_admitted || join.is_finished(), "nobody will run or cancel the G");
            assert!(rig.global.is_empty(), "the queue keeps the G's cell from being freed");
        });
    }
}
