//! `set_procs` against the Ms: no G stays on a retired P, and every P's timers fire.

use std::task::Waker;

use super::idle::give_up;
use super::{Rig, bounded};
use crate::base::clock::RealClock;
use crate::g::Id;
use crate::sched::MultiThread;
use crate::sched::multi_thread::find_work::Search;
use crate::sched::multi_thread::p::OwnedP;

/// Puts one G in the LIFO slot and one in the ring.
fn fill(rig: &Rig, p: &mut OwnedP) -> Vec<Id> {
    let (gs, made) = rig.gs(2);
    for g in gs {
        p.push_next(g, &rig.global);
    }
    made
}

fn assert_is_bare(sched: &MultiThread, index: usize) {
    let p = &sched.ps[index];
    assert!(!p.has_next() && p.queued() == 0, "a G is stranded on a retired P");
}

#[test]
fn a_p_that_is_handed_off_as_it_becomes_surplus_is_emptied() {
    bounded(3, || {
        let (rig, [_busy, mut surplus]) = Rig::new();
        let resizing = rig.thread(|sched| sched.set_procs(1));
        let made = fill(&rig, &mut surplus);
        rig.hand_off(surplus);
        resizing.join().unwrap();
        assert_is_bare(&rig, 1);
        assert_eq!((rig.idle.busy_ps(), rig.idle.idle_ps()), (1, 0));
        rig.assert_each_once(Vec::new(), &made);
    });
}

#[test]
fn a_running_p_that_becomes_surplus_passes_on_what_it_pushes_meanwhile() {
    bounded(3, || {
        let (rig, [p, mut surplus]) = Rig::new();
        let (sleeper, _) = give_up(&rig, p, false);
        let mut resizing = Some(rig.thread(|sched| sched.set_procs(1)));
        let made = fill(&rig, &mut surplus);
        // Until it sees the change, the M would go on running Gs.
        if !rig.is_surplus(surplus.shared()) {
            resizing.take().unwrap().join().unwrap();
        }
        assert!(Search::new(&rig, RealClock).find_work(&mut surplus, &mut Vec::new()).is_none());
        let (retired, _) = give_up(&rig, surplus, false);
        resizing.map(|resizing| resizing.join().unwrap());
        assert_is_bare(&rig, 1);
        assert!(sleeper.has_mail() || retired.has_mail(), "the wake was lost");
        rig.assert_each_once(Vec::new(), &made);
    });
}

/// A timer that is missed shows as loom's report of a deadlock.
#[test]
fn the_poller_fires_a_timer_on_a_p_that_comes_and_goes_as_it_starts_to_wait() {
    bounded(3, || {
        let (rig, [_busy]) = Rig::new();
        let resizing = rig.thread(|sched| {
            sched.set_procs(2);
            let timer = sched.ps[1].timers.arm(0, Waker::noop().clone());
            sched.set_procs(1);
            timer
        });
        let mut woken = Vec::new();
        // As at a checkup, with no fence before it.
        rig.driver.fire_timers(&mut woken);
        while woken.is_empty() {
            rig.driver.wait(|| false, || rig.driver.wake_by(), &mut woken);
        }
        let _timer = resizing.join().unwrap();
    });
}
