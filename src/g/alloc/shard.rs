//! One shard of an arena: a slab of pages, each with a mask of its free cells.
//!
//! A page with all of them free is kept as a spare, up to a bound, and beyond that is given up.

use std::mem;

use super::page::{Class, PageRef};
use crate::base::PagedSlab;

pub(super) struct Shard {
    all: PagedSlab<Entry>,
    /// For each class, the keys of the pages with some cells free but not all.
    partial: Vec<Vec<usize>>,
    /// For each class, the keys of the empty pages; then those of the empty unpooled ones.
    spare: Vec<Vec<usize>>,
    spare_bytes: usize,
    pub(super) spare_limit: usize,
    /// Walks in progress. No page is freed during one.
    pub(super) walkers: usize,
}

struct Entry {
    page: PageRef,
    free: u64,
    /// The entry's place in its `partial` list, while it is in one.
    position: usize,
}

const UNPOOLED: usize = Class::COUNT;

impl Shard {
    pub(super) fn new(spare_limit: usize) -> Self {
        Self {
            all: PagedSlab::default(),
            partial: vec![Vec::new(); Class::COUNT],
            spare: vec![Vec::new(); Class::COUNT + 1],
            spare_bytes: 0,
            spare_limit,
            walkers: 0,
        }
    }

    /// Adds a page with no cell free, and returns its key.
    pub(super) fn insert(&mut self, page: PageRef) -> usize {
        self.all.insert(Entry { page, free: 0, position: 0 })
    }

    pub(super) fn pages(&self) -> impl Iterator<Item = PageRef> {
        self.all.values().map(|entry| entry.page)
    }

    /// The page with the least key from `start` on.
    pub(super) fn first_from(&self, start: usize) -> Option<(usize, PageRef)> {
        self.all.first_from(start).map(|(key, entry)| (key, entry.page))
    }

    /// Takes one page's free cells. Partial pages go first, so that the spares can be let go.
    pub(super) fn take_free(&mut self, class: Class) -> Option<(PageRef, u64)> {
        let key = self.partial[class.index()].pop().or_else(|| self.pop_spare(class.index()))?;
        let entry = &mut self.all[key];
        Some((entry.page, mem::take(&mut entry.free)))
    }

    fn pop_spare(&mut self, list: usize) -> Option<usize> {
        let key = self.spare[list].pop()?;
        self.spare_bytes -= self.all[key].page.bytes();
        Some(key)
    }

    #[inline]
    pub(super) fn mark_free(&mut self, page: PageRef, mask: u64) {
        let key = page.get().key;
        let list = page.get().class.map_or(UNPOOLED, Class::index);
        let entry = &mut self.all[key];
        let was_listed = entry.free != 0;
        debug_assert!(entry.free & mask == 0, "a cell was freed twice");
        entry.free |= mask;

        if entry.free == page.all_cells() {
            let position = entry.position;
            if was_listed {
                self.partial[list].swap_remove(position);
                if let Some(&moved) = self.partial[list].get(position) {
                    self.all[moved].position = position;
                }
            }
            self.spare[list].push(key);
            self.spare_bytes += page.bytes();
        } else if !was_listed {
            entry.position = self.partial[list].len();
            self.partial[list].push(key);
        }
    }

    /// A page to free. The longest list gives it, so no class can hoard the allowance.
    pub(super) fn pop_excess(&mut self) -> Option<PageRef> {
        let list = if self.walkers > 0 {
            return None;
        } else if !self.spare[UNPOOLED].is_empty() {
            UNPOOLED
        } else if self.spare_bytes > self.spare_limit {
            (0..Class::COUNT).max_by_key(|&list| self.spare[list].len())?
        } else {
            return None;
        };
        let key = self.pop_spare(list)?;
        Some(self.all.remove(key).page)
    }
}
