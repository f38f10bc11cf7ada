//! Counts of spawns. Each thread has its own, so counting touches no shared cache line.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::sync::Mutex;

/// One thread's spawns into fresh cells, and into recycled ones.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Tally([AtomicU64; 2]);

impl Tally {
    /// Only that thread calls this.
    #[inline]
    pub(super) fn count(&self, is_recycled: bool) {
        let count = &self.0[usize::from(is_recycled)];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    fn add_to(&self, [fresh, recycled]: [u64; 2]) -> [u64; 2] {
        [fresh + self.0[0].load(Relaxed), recycled + self.0[1].load(Relaxed)]
    }
}

/// The tallies that threads have open, and the sum of the closed ones.
#[derive(Default)]
pub(super) struct Tallies(Mutex<(Vec<Arc<Tally>>, [u64; 2])>);

impl Tallies {
    pub(super) fn open(&self) -> Arc<Tally> {
        let tally = Arc::default();
        self.0.lock().0.push(Arc::clone(&tally));
        tally
    }

    pub(super) fn close(&self, tally: &Arc<Tally>) {
        let (open, closed) = &mut *self.0.lock();
        open.retain(|other| !Arc::ptr_eq(other, tally));
        *closed = tally.add_to(*closed);
    }

    pub(super) fn add_unpooled(&self) {
        self.0.lock().1[0] += 1;
    }

    /// All spawns, and the recycled ones among them.
    pub(super) fn total(&self) -> (u64, u64) {
        let (open, closed) = &*self.0.lock();
        let [fresh, recycled] = open.iter().fold(*closed, |sum, tally| tally.add_to(sum));
        (fresh + recycled, recycled)
    }
}
