//! Each thread's free lists, one for each size class.
//!
//! They belong to the thread and not to the P, so they need no claim on a P and serve outside
//! spawners too. A steady spawn pops a cell here and a steady exit pushes one, with no lock.

use std::cell::RefCell;
use std::sync::Arc;

use super::Heap;
use super::heap::FreeCell;
use super::page::Class;
use super::tally::Tally;
use crate::base::sync::per_thread;

per_thread! {
    static CACHE: RefCell<Cache> = RefCell::new(Cache::EMPTY);
}

/// The lists serve one heap at a time.
struct Cache {
    heap: Option<(Arc<Heap>, Arc<Tally>)>,
    lists: [Vec<FreeCell>; Class::COUNT],
}

/// Cells that move to or from the heap under one lock. A list holds up to two batches; each
/// cached cell can pin a page, so they are kept small.
const BATCH: [usize; Class::COUNT] = {
    let mut batches = [0; Class::COUNT];
    let mut index = 0;
    while index < Class::COUNT {
        batches[index] = if index < Class::COUNT / 2 { 64 } else { 16 };
        index += 1;
    }
    batches
};

impl Cache {
    const EMPTY: Self = Self { heap: None, lists: [const { Vec::new() }; Class::COUNT] };

    #[inline]
    fn serves(&self, heap: &Arc<Heap>) -> bool {
        self.heap.as_ref().is_some_and(|(served, _)| Arc::ptr_eq(served, heap))
    }

    fn bind(&mut self, heap: &Arc<Heap>) {
        if !self.serves(heap) {
            self.flush();
            self.heap = Some((Arc::clone(heap), heap.tallies.open()));
        }
    }

    #[inline]
    fn pop(&mut self, heap: &Arc<Heap>, class: Class) -> FreeCell {
        if let Some((served, tally)) = &self.heap
            && Arc::ptr_eq(served, heap)
            && let Some(cell) = self.lists[class.index()].pop()
        {
            tally.count(cell.has_been_used());
            return cell;
        }
        self.refill_and_pop(heap, class)
    }

    #[cold]
    fn refill_and_pop(&mut self, heap: &Arc<Heap>, class: Class) -> FreeCell {
        self.bind(heap);
        heap.take(class, BATCH[class.index()], &mut self.lists[class.index()]);
        self.pop(heap, class)
    }

    #[inline]
    fn push(&mut self, cell: FreeCell, class: Class) {
        let list = &mut self.lists[class.index()];
        list.push(cell);
        if list.len() >= 2 * BATCH[class.index()] {
            self.spill(class);
        }
    }

    /// The older half goes: the newer is more likely in the CPU's cache.
    #[cold]
    fn spill(&mut self, class: Class) {
        let (heap, _) = self.heap.as_ref().expect("a list with cells serves a heap");
        heap.give_back(self.lists[class.index()].drain(..BATCH[class.index()]));
    }

    fn flush(&mut self) {
        if let Some((heap, tally)) = self.heap.take() {
            heap.tallies.close(&tally);
            heap.give_back(self.lists.iter_mut().flat_map(std::mem::take));
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.flush();
    }
}

pub(super) fn allocate(heap: &Arc<Heap>, class: Class) -> FreeCell {
    CACHE
        .try_with(|cache| cache.borrow_mut().pop(heap, class))
        .unwrap_or_else(|_| allocate_uncached(heap, class))
}

/// For a spawn from a thread-local's destructor, after the cache's own has run.
#[cold]
fn allocate_uncached(heap: &Arc<Heap>, class: Class) -> FreeCell {
    let mut passing = Cache::EMPTY;
    passing.pop(heap, class)
}

pub(super) fn recycle(cell: FreeCell) {
    let page = cell.page();
    // A destroyed cache keeps nothing.
    let mut cell = Some(cell);
    let _ = CACHE.try_with(|cache| {
        let mut cache = cache.borrow_mut();
        if let Some(class) = page.get().class
            && cache.serves(&page.get().heap)
            && let Some(cell) = cell.take()
        {
            cache.push(cell, class);
        }
    });
    if let Some(cell) = cell {
        recycle_uncached(cell);
    }
}

#[cold]
fn recycle_uncached(cell: FreeCell) {
    Arc::clone(&cell.page().get().heap).give_back([cell]);
}

/// Makes the calling thread keep the cells of `heap` that it frees. Spawning does so too.
pub(crate) fn bind_thread_cache(heap: &Arc<Heap>) {
    CACHE.with(|cache| cache.borrow_mut().bind(heap));
}

/// Gives back the calling thread's cells, if they are from `heap`.
pub(crate) fn flush_thread_cache(heap: &Arc<Heap>) {
    // A destroyed cache has flushed itself.
    let _ = CACHE.try_with(|cache| {
        let mut cache = cache.borrow_mut();
        if cache.serves(heap) {
            cache.flush();
        }
    });
}
