//! The names of tasks. Few have one, so they are kept apart and no cell grows for them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::g::{Id, try_id};
use crate::sys::PerProcess;

/// Enough that threads which spawn named tasks seldom meet.
const SHARDS: usize = 16;

type Shard = Mutex<BTreeMap<Id, Arc<str>>>;

static NAMES: PerProcess<[Shard; SHARDS]> = PerProcess::new();

/// Spares a program without names the lock, which a timeline would take for each poll.
static IS_USED: AtomicBool = AtomicBool::new(false);

fn shard(id: Id) -> MutexGuard<'static, BTreeMap<Id, Arc<str>>> {
    NAMES.get()[id.batch() as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn set(id: Id, name: &str) {
    if !IS_USED.load(Relaxed) {
        IS_USED.store(true, Relaxed);
    }
    shard(id).insert(id, name.into());
}

/// A copy of every name, taken one shard at a time.
pub(in crate::g) fn all() -> HashMap<Id, Arc<str>> {
    let copy = |shard: &Shard| -> Vec<_> {
        let shard = shard.lock().unwrap_or_else(PoisonError::into_inner);
        shard.iter().map(|(id, name)| (*id, Arc::clone(name))).collect()
    };
    NAMES.get().iter().map(copy).collect::<Vec<_>>().concat().into_iter().collect()
}

pub(crate) fn forget(id: Id) {
    shard(id).remove(&id);
}

pub(crate) fn get(id: Id) -> Option<Arc<str>> {
    IS_USED.load(Relaxed).then(|| shard(id).get(&id).cloned())?
}

/// Kept beside a named task's future, which is always dropped as that task. It forgets the name.
pub(crate) struct Tag;

impl Drop for Tag {
    fn drop(&mut self) {
        try_id().into_iter().for_each(forget);
    }
}
