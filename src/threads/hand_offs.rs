//! The polls that have handed their P over in `block_in_place`, and have not had one since.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;
use slab::Slab;

use crate::g::Id;

/// Each P uses one of so many lists.
const SHARDS: usize = 16;

/// The locks are std's even under loom, to which they would only add interleavings.
#[derive(Default)]
pub(crate) struct HandOffs {
    shards: Box<[CachePadded<Mutex<Slab<Entry>>>; SHARDS]>,
    /// SeqCst, as `Bound::admits_job` needs.
    count: AtomicUsize,
    ended: AtomicU64,
}

struct Entry {
    /// How many jobs had been queued before it.
    place: u64,
    /// Its G, while that is inside the call.
    blocked: Option<Id>,
}

#[derive(Clone, Copy)]
pub(crate) struct HandOff {
    shard: usize,
    key: usize,
}

impl HandOffs {
    fn shard(&self, index: usize) -> MutexGuard<'_, Slab<Entry>> {
        self.shards[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&self, p: usize, place: u64) -> HandOff {
        self.count.fetch_add(1, SeqCst);
        let shard = p % SHARDS;
        HandOff { shard, key: self.shard(shard).insert(Entry { place, blocked: None }) }
    }

    pub(super) fn end(&self, hand_off: HandOff) {
        self.shard(hand_off.shard).remove(hand_off.key);
        self.ended.fetch_add(1, Relaxed);
        let before = self.count.fetch_sub(1, SeqCst);
        debug_assert!(before > 0, "a hand-off has ended twice");
    }

    pub(crate) fn set_blocked(&self, hand_off: HandOff, g: Option<Id>) {
        self.shard(hand_off.shard)[hand_off.key].blocked = g;
    }

    pub(crate) fn is_blocked(&self, g: Id) -> bool {
        self.count_if(|entry| entry.blocked == Some(g)) > 0
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(SeqCst)
    }

    /// How many have ever ended.
    pub(crate) fn ended(&self) -> u64 {
        self.ended.load(Relaxed)
    }

    /// How many began before the job at `place` was queued.
    pub(super) fn ahead_of(&self, place: u64) -> usize {
        self.count_if(|entry| entry.place <= place)
    }

    fn count_if(&self, counts: impl Fn(&Entry) -> bool) -> usize {
        (0..SHARDS).map(|index| self.shard(index).iter().filter(|(_, e)| counts(e)).count()).sum()
    }
}
