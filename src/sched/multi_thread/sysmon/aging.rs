//! Finds the Gs that have waited too long, and lines them up in the order in which they came.
//!
//! A G carries no time, which each wake would have to write. Instead sysmon notes where each queue
//! ends. Whatever is before that place at its next look is *late*, and moves to the queue of late
//! Gs. Every M serves that, so under overload all Ps work off one line, whichever had the Gs.

use std::sync::atomic::Ordering::Relaxed;

use crate::base::clock::Nanos;
use crate::sched::MultiThread;

/// The least time between two looks. It is long beside the cost of moving a G to another core.
const AGE: Nanos = 1_000_000;

#[derive(Default)]
pub(super) struct Aging {
    next_look: Nanos,
    ring_ends: Vec<u64>,
    injected_end: u64,
}

impl Aging {
    pub(super) fn look(&mut self, sched: &MultiThread, now: Nanos) {
        if now < self.next_look {
            return;
        }
        self.next_look = now + AGE;
        let global = &sched.global;
        let mut has_moved = false;
        global.spilled.take_lingering(|gs| {
            has_moved = gs.len() > 0;
            global.late.extend(gs);
        });
        for p in sched.busy_ps() {
            self.ring_ends.resize(self.ring_ends.len().max(p.index + 1), 0);
            let end = std::mem::replace(&mut self.ring_ends[p.index], p.ring_end());
            has_moved |= p.make_late(end, global);
        }

        // These stay where they are, since they have a share of their own.
        let taken = global.injected.taken();
        let end = std::mem::replace(&mut self.injected_end, taken + global.injected.len() as u64);
        sched.has_late_injected.store(taken < end, Relaxed);
        if has_moved {
            // While they were in transit no M could see these Gs.
            sched.notify();
        }
    }
}
