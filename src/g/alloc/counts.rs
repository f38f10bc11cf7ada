//! Counts of spawns and ends. Each thread has its own, so counting touches no shared cache line.
//!
//! An end is counted in one step with the transition that shows it. So a joiner finds its task
//! counted, and whoever reads that none are left finds each one finished.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::base::sync::Mutex;
use crate::g::Kind;

/// In a count of ends: the thread is making a transition that may be one more.
const IS_ENDING: u64 = 1;
const ONE_END: u64 = 2;

/// It has one writer at a time. Each array is indexed by `Kind`.
#[derive(Default)]
#[repr(align(64))]
pub(in crate::g) struct Count {
    fresh: [AtomicU64; 2],
    recycled: [AtomicU64; 2],
    ends: [AtomicU64; 2],
}

#[inline]
fn add(count: &AtomicU64, more: u64) {
    count.store(count.load(Relaxed) + more, Relaxed);
}

impl Count {
    #[inline]
    pub(in crate::g) fn note_spawn(&self, kind: Kind, is_recycled: bool) {
        add(&if is_recycled { &self.recycled } else { &self.fresh }[kind as usize], 1);
    }

    /// `transition` runs no user code, and gives `None` if the G has not ended after all.
    #[inline(always)]
    pub(in crate::g) fn note_end<R>(
        &self,
        kind: Kind,
        transition: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let ends = &self.ends[kind as usize];
        let before = ends.load(Relaxed);
        // The transition's Release publishes the mark with it.
        ends.store(before | IS_ENDING, Relaxed);
        let ended = transition();
        // Release: a reader of this sees the transition, and the spawns that the G made.
        ends.store(before + ONE_END * u64::from(ended.is_some()), Release);
        ended
    }

    fn ended(&self, kind: Kind) -> u64 {
        loop {
            let ends = self.ends[kind as usize].load(Acquire);
            if ends & IS_ENDING == 0 {
                return ends / ONE_END;
            }
            std::thread::yield_now();
        }
    }

    fn all(&self) -> impl Iterator<Item = &AtomicU64> {
        [&self.fresh, &self.recycled, &self.ends].into_iter().flatten()
    }
}

#[derive(Default)]
pub(crate) struct Counts(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    open: Vec<Arc<Count>>,
    /// The sum of the closed ones. Threads that have none open count here.
    shared: Count,
}

impl Counts {
    pub(in crate::g) fn open(&self) -> Arc<Count> {
        let count = Arc::default();
        self.0.lock().open.push(Arc::clone(&count));
        count
    }

    pub(in crate::g) fn close(&self, count: &Arc<Count>) {
        let mut lists = self.0.lock();
        lists.open.retain(|other| !Arc::ptr_eq(other, count));
        lists.shared.all().zip(count.all()).for_each(|(sum, own)| add(sum, own.load(Relaxed)));
    }

    pub(in crate::g) fn with_shared<R>(&self, note: impl FnOnce(&Count) -> R) -> R {
        note(&self.0.lock().shared)
    }

    fn sum(&self, figure: impl Fn(&Count) -> u64) -> u64 {
        let lists = self.0.lock();
        figure(&lists.shared) + lists.open.iter().map(|count| figure(count)).sum::<u64>()
    }

    pub(crate) fn spawned(&self, kind: Kind) -> u64 {
        let read = |counts: &[AtomicU64; 2]| counts[kind as usize].load(Relaxed);
        self.sum(|count| read(&count.fresh) + read(&count.recycled))
    }

    pub(crate) fn recycled(&self) -> u64 {
        self.sum(|count| count.recycled.iter().map(|spawns| spawns.load(Relaxed)).sum())
    }

    pub(crate) fn ended(&self, kind: Kind) -> u64 {
        self.sum(|count| count.ended(kind))
    }
}
