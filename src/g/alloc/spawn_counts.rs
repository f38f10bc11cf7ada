//! Counts of spawns. Each thread has its own, so counting touches no shared cache line.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::sync::Mutex;

/// One thread's spawns into fresh cells, and into recycled ones.
#[derive(Default)]
#[repr(align(64))]
pub(in crate::g) struct SpawnCount([AtomicU64; 2]);

impl SpawnCount {
    /// Only that thread calls this.
    #[inline]
    pub(in crate::g) fn count(&self, is_recycled: bool) {
        let count = &self.0[usize::from(is_recycled)];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    fn add_to(&self, [fresh, recycled]: [u64; 2]) -> [u64; 2] {
        [fresh + self.0[0].load(Relaxed), recycled + self.0[1].load(Relaxed)]
    }
}

/// The counts that threads have open, and the sum of the closed ones.
#[derive(Default)]
pub(in crate::g) struct SpawnCounts(Mutex<(Vec<Arc<SpawnCount>>, [u64; 2])>);

impl SpawnCounts {
    pub(in crate::g) fn open(&self) -> Arc<SpawnCount> {
        let count = Arc::default();
        self.0.lock().0.push(Arc::clone(&count));
        count
    }

    pub(in crate::g) fn close(&self, count: &Arc<SpawnCount>) {
        let (open, closed) = &mut *self.0.lock();
        open.retain(|other| !Arc::ptr_eq(other, count));
        *closed = count.add_to(*closed);
    }

    pub(in crate::g) fn add_unpooled(&self) {
        self.0.lock().1[0] += 1;
    }

    /// All spawns, and the recycled ones among them.
    pub(in crate::g) fn total(&self) -> (u64, u64) {
        let (open, closed) = &*self.0.lock();
        let [fresh, recycled] = open.iter().fold(*closed, |sum, count| count.add_to(sum));
        (fresh + recycled, recycled)
    }
}
