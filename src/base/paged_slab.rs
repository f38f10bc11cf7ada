//! A slab that gives memory back. In one `Slab`, a single live high key pins everything below it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use slab::Slab;

/// Entries in a page: the most that one straggler can pin.
const PAGE: usize = 1024;

pub(crate) struct PagedSlab<T> {
    pages: Vec<Slab<T>>,
    /// The pages that are not full. Filling the first lets the others drain.
    open: BinaryHeap<Reverse<usize>>,
}

impl<T> Default for PagedSlab<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), open: BinaryHeap::new() }
    }
}

impl<T> PagedSlab<T> {
    #[inline]
    pub(crate) fn insert(&mut self, value: T) -> usize {
        if self.open.is_empty() {
            self.open.push(Reverse(self.pages.len()));
            self.pages.push(Slab::new());
        }
        let number = self.first_open();
        let key = number * PAGE + self.pages[number].insert(value);
        if self.pages[number].len() == PAGE {
            self.open.pop();
        }
        key
    }

    #[inline]
    fn first_open(&self) -> usize {
        self.open.peek().expect("a page has room").0
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: usize) -> T {
        let number = key / PAGE;
        let value = self.pages[number].remove(key % PAGE);
        if self.pages[number].len() == PAGE - 1 {
            self.open.push(Reverse(number));
        }
        // The page being filled is kept, or one entry coming and going would allocate each time.
        if self.pages[number].is_empty() && number > self.first_open() {
            self.pages[number] = Slab::new();
        }
        if self.pages.get(number + 1).is_some_and(Slab::is_empty) {
            self.pages[number + 1] = Slab::new();
        }
        value
    }

    pub(crate) fn get(&self, key: usize) -> Option<&T> {
        self.pages.get(key / PAGE)?.get(key % PAGE)
    }

    /// The entry with the least key from `start` on.
    pub(crate) fn first_from(&self, start: usize) -> Option<(usize, &T)> {
        let mut pages = self.pages.iter().enumerate().skip(start / PAGE);
        pages.find_map(|(number, page)| {
            let mut places = start.saturating_sub(number * PAGE)..page.capacity();
            places.find_map(|place| Some((number * PAGE + place, page.get(place)?)))
        })
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten().map(|(_, value)| value)
    }
}

impl<T> Index<usize> for PagedSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: usize) -> &T {
        &self.pages[key / PAGE][key % PAGE]
    }
}

impl<T> IndexMut<usize> for PagedSlab<T> {
    #[inline]
    fn index_mut(&mut self, key: usize) -> &mut T {
        &mut self.pages[key / PAGE][key % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_to_the_first_page_that_has_room() {
        let mut slab = PagedSlab::default();
        let mut keys: Vec<_> = (0..5 * PAGE).map(|_| slab.insert(())).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut freed = [(); 3].map(|()| keys.swap_remove(random.usize(..keys.len())));
            freed.into_iter().for_each(|key| slab.remove(key));
            freed.sort();
            let taken = [(); 3].map(|()| slab.insert(()));
            assert_eq!(taken.map(|key| key / PAGE), freed.map(|key| key / PAGE));
            keys.extend(taken);
        }
    }

    #[test]
    fn a_straggler_pins_only_its_own_page() {
        for backwards in [false, true] {
            let mut slab = PagedSlab::default();
            let mut keys: Vec<_> = (0..20 * PAGE).map(|n| (slab.insert(n), n)).collect();
            let (last_key, last) = keys.pop().unwrap();
            if backwards {
                keys.reverse();
            }
            for (key, n) in keys {
                assert_eq!(slab.remove(key), n);
            }
            assert_eq!(slab[last_key], last);
            assert!(slab.pages.iter().map(Slab::capacity).sum::<usize>() <= 2 * PAGE);
            assert!(slab.insert(0) < PAGE);
        }
    }
}
