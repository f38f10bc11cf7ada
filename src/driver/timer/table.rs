//! The timers of every P, and a mask that lets a scan skip the Ps that have none.
//!
//! A P's bit changes only under the lock of its timers, so it is set whenever they are not empty.
//! It is set before the fence in `Alarm::ring_by`, so a poller that has to see a deadline also sees
//! its bit. It is cleared only by an occasional sweep: a P whose one timeout comes and goes with
//! each request would otherwise keep writing to a word that all Ps read.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::Timers;
use crate::base::sync::MODEL;
use crate::base::{AppendOnly, BitSet};

/// A sweep can cost each P two writes to the mask, so it is spread over this many scans.
const SCANS_PER_SWEEP: usize = if MODEL { 1 } else { 64 };

pub(in crate::driver) struct TimerTable {
    /// Those of a retired P stay here, so that they still fire.
    all: AppendOnly<Arc<Timers>>,
    mask: Arc<BitSet>,
    scans: CachePadded<AtomicUsize>,
}

/// One P's place in the mask.
pub(super) struct MaskBit {
    mask: Arc<BitSet>,
    index: usize,
}

impl MaskBit {
    #[inline]
    pub(super) fn set(&self) {
        self.mask.insert(self.index);
    }

    pub(super) fn clear(&self) {
        self.mask.remove(self.index);
    }
}

impl TimerTable {
    pub(in crate::driver) fn with_capacity(most_ps: usize) -> Self {
        Self {
            all: AppendOnly::with_capacity(most_ps),
            mask: Arc::new(BitSet::with_capacity(most_ps)),
            scans: CachePadded::default(),
        }
    }

    /// The callers take turns, under a lock of their own.
    pub(in crate::driver) fn add(&self, mut timers: Timers) -> Arc<Timers> {
        timers.bit = Some(MaskBit { mask: Arc::clone(&self.mask), index: self.all.len() });
        let timers = Arc::new(timers);
        self.all.push(Arc::clone(&timers));
        timers
    }

    pub(in crate::driver) fn all(&self) -> impl Iterator<Item = &Arc<Timers>> {
        self.all.iter()
    }

    /// Those that have a timer, and some that had one lately.
    #[inline]
    pub(in crate::driver) fn in_use(&self) -> impl Iterator<Item = &Arc<Timers>> {
        // The mask orders nothing, so a new P's bit may show before the P does.
        let len = self.all.len();
        self.mask.iter().take_while(move |&index| index < len).map(|index| &self.all[index])
    }

    /// Called before a scan by a thread that has no task to run.
    pub(in crate::driver) fn sweep_if_due(&self) {
        // A count that is lost in a race only puts the sweep off.
        let scans = self.scans.load(Relaxed).wrapping_add(1);
        self.scans.store(scans, Relaxed);
        if scans.is_multiple_of(SCANS_PER_SWEEP) {
            self.in_use().for_each(|timers| timers.clear_bit_if_empty());
        }
    }
}

#[cfg(all(test, not(gpm_loom)))]
mod tests {
    use std::task::Waker;

    use super::*;
    use crate::driver::Driver;

    #[test]
    fn a_scan_visits_only_the_ps_that_have_had_timers_lately() {
        let driver = Driver::new(1024, None).unwrap();
        let ps = Vec::from_iter((0..256).map(|_| driver.add_timers()));
        let arm = |p: usize, deadline: u64| ps[p].arm(deadline, Waker::noop().clone()).unwrap();
        let visited = || driver.timers.in_use().count();
        assert_eq!(visited(), 0);

        (0..256).for_each(|p| drop(arm(p, 0)));
        assert_eq!(visited(), 256, "cancelling a timer wrote to the mask");

        let (far, mut woken) = (u64::MAX / 2, Vec::new());
        let _kept = [arm(3, far + 1), arm(200, far)];
        (0..SCANS_PER_SWEEP).for_each(|_| driver.stand_in(false, &mut woken));
        assert_eq!((visited(), driver.earliest_timer(), driver.wake_by()), (2, far, far));

        let _due = arm(100, 0);
        driver.fire_timers(&mut woken);
        assert_eq!(woken.len(), 1);
    }
}
