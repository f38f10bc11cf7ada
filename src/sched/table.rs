//! Every P that a runtime has had, readable without a lock.
//!
//! It only grows. A P that `set_procs` has retired stays here, so that its timers still fire.

use std::ops::Index;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use super::p::P;
use crate::base::sync::AtomicUsize;

/// More Ps than this only make the search for work slow.
pub(crate) const MAX_PROCS: usize = 1024;

pub(super) struct Table {
    /// Release when it grows and Acquire when read: a reader finds each place below it filled.
    len: AtomicUsize,
    places: Box<[OnceLock<Arc<P>>]>,
}

impl Table {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self { len: AtomicUsize::new(0), places: (0..capacity).map(|_| OnceLock::new()).collect() }
    }

    /// There is one caller at a time, and the Ps come in order.
    pub(super) fn push(&self, p: &Arc<P>) {
        assert!(self.places[p.index].set(Arc::clone(p)).is_ok(), "a P was made twice");
        self.len.store(p.index + 1, Release);
    }

    pub(super) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<P>> {
        self.iter_from(0)
    }

    /// All of them, from `start` round to the one before it.
    pub(super) fn iter_from(&self, start: usize) -> impl Iterator<Item = &Arc<P>> {
        (start..self.len()).chain(0..start).map(|index| &self[index])
    }
}

impl Index<usize> for Table {
    type Output = Arc<P>;

    fn index(&self, index: usize) -> &Arc<P> {
        self.places[index].get().expect("the index is below the length")
    }
}
