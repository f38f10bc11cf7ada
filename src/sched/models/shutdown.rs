//! Shutdown against a spawn: the walk finds the new G, or its spawner is told to cancel it.

use std::panic::Location;

use super::Rig;
use crate::g::{self, Kind};
use crate::sched::seat;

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
        seat::occupy(&rig, || is_admitted = seat::lend(&rig, p.lend(None), || rig.admit(g)).1);
        closing.join().unwrap();
        assert!(!is_admitted || join.is_finished(), "nobody will run or cancel the G");
    });
}
