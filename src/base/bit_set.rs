//! A set of small numbers that threads change and read without a lock.
//!
//! Every access is Relaxed, so a user that must not miss a member brings fences of its own.

use std::iter;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::sync::{AtomicU64, AtomicUsize};

const WORD_BITS: usize = u64::BITS as usize;

pub(crate) struct BitSet {
    words: Box<[CachePadded<AtomicU64>]>,
    /// The words from this one on have never had a member, so an iterator skips them.
    words_used: AtomicUsize,
}

impl BitSet {
    /// An empty set, for the numbers below `bits`.
    pub(crate) fn with_capacity(bits: usize) -> Self {
        let words = (0..bits.div_ceil(WORD_BITS).max(1)).map(|_| CachePadded::default()).collect();
        Self { words, words_used: AtomicUsize::new(1) }
    }

    /// It only reads if `index` is a member already.
    #[inline]
    pub(crate) fn insert(&self, index: usize) {
        let number = index / WORD_BITS;
        // Checked for a member too: a fence after this call has to cover both places.
        if number > 0 && self.words_used.load(Relaxed) <= number {
            self.words_used.fetch_max(number + 1, Relaxed);
        }
        if !self.contains(index) {
            self.words[number].fetch_or(bit(index), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn remove(&self, index: usize) {
        self.words[index / WORD_BITS].fetch_and(!bit(index), Relaxed);
    }

    #[inline]
    pub(crate) fn contains(&self, index: usize) -> bool {
        self.words[index / WORD_BITS].load(Relaxed) & bit(index) != 0
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        self.iter_from(0)
    }

    /// The members from `start` up, and then those below it. Each word is read once.
    #[inline]
    pub(crate) fn iter_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let used = self.words_used.load(Relaxed);
        let start = if start < used * WORD_BITS { start } else { 0 };
        let (mut number, mut steps_left) = (start / WORD_BITS, used);
        let first = self.words[number].load(Relaxed);
        let below_start = first & (bit(start) - 1);
        let mut members = first - below_start;
        iter::from_fn(move || {
            while members == 0 {
                steps_left = steps_left.checked_sub(1)?;
                number = if number + 1 < used { number + 1 } else { 0 };
                members =
                    if steps_left > 0 { self.words[number].load(Relaxed) } else { below_start };
            }
            let lowest = members.trailing_zeros() as usize;
            members &= members - 1;
            Some(number * WORD_BITS + lowest)
        })
    }
}

#[inline]
fn bit(index: usize) -> u64 {
    1 << (index % WORD_BITS)
}

#[cfg(all(test, not(gpm_loom)))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_an_ordered_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for bound in [1, 2, 64, 65, 200, 1024] {
            let (set, mut expected) = (BitSet::with_capacity(1024), BTreeSet::new());
            for _ in 0..500 {
                let index = random.usize(..bound);
                assert_eq!(set.contains(index), expected.contains(&index));
                if random.bool() {
                    set.insert(index);
                    expected.insert(index);
                } else {
                    set.remove(index);
                    expected.remove(&index);
                }
                assert!(set.iter().eq(expected.iter().copied()));
                let start = random.usize(..2 * bound);
                let wrapped = expected.range(start..).chain(expected.range(..start));
                assert!(set.iter_from(start).eq(wrapped.copied()));
            }
        }
    }
}
