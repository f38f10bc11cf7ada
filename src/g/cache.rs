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
use crate::base::process::Process;
use crate::base::sync::per_thread;

per_thread! {
    static CACHE: RefCell<Cache> = RefCell::new(Cache::EMPTY);
}

/// The lists serve one heap at a time.
struct Cache {
    heap: Option<(Arc<Heap>, Arc<Tally>)>,
    /// Where `heap` was bound.
    process: Option<Process>,
    lists: [Vec<FreeCell>; Class::COUNT],
}

/// Cells that move to or from the heap under one lock. A list holds up to two batches; each
/// cached cell can pin a page, so they are kept small.
fn batch(class: Class) -> usize {
    if class.index() < Class::COUNT / 2 { 64 } else { 16 }
}

impl Cache {
    const EMPTY: Self =
        Self { heap: None, process: None, lists: [const { Vec::new() }; Class::COUNT] };

    #[inline]
    fn serves(&self, heap: &Arc<Heap>) -> bool {
        self.heap.as_ref().is_some_and(|(served, _)| Arc::ptr_eq(served, heap))
    }

    fn bind(&mut self, heap: &Arc<Heap>) {
        if !self.serves(heap) {
            self.flush();
            self.heap = Some((Arc::clone(heap), heap.tallies.open()));
            self.process = Some(Process::current());
        }
    }

    #[inline]
    fn pop(&mut self, heap: &Arc<Heap>, class: Class) -> Option<FreeCell> {
        let (_, tally) = self.heap.as_ref().filter(|(served, _)| Arc::ptr_eq(served, heap))?;
        self.lists[class.index()].pop().inspect(|cell| tally.count(cell.has_been_used()))
    }

    fn refill_and_pop(&mut self, heap: &Arc<Heap>, class: Class) -> FreeCell {
        self.bind(heap);
        self.make_room(class);
        heap.take(class, batch(class), &mut self.lists[class.index()]);
        self.pop(heap, class).expect("the heap gives at least one cell")
    }

    /// The list for `cell`, if it belongs here.
    #[inline]
    fn list_for(&mut self, cell: &FreeCell) -> Option<(Class, &mut Vec<FreeCell>)> {
        let page = cell.page();
        if !self.serves(&page.get().heap) {
            return None;
        }
        let class = page.get().class?;
        Some((class, self.lists.get_mut(class.index())?))
    }

    /// A list's capacity is its bound. From a full one the older half goes: the newer is more
    /// likely in the CPU's cache.
    fn make_room(&mut self, class: Class) {
        let (list, batch) = (&mut self.lists[class.index()], batch(class));
        if list.capacity() == 0 {
            list.reserve_exact(2 * batch);
        } else if list.len() == list.capacity() {
            let (heap, _) = self.heap.as_ref().expect("a list with cells serves a heap");
            heap.give_back(list.drain(..batch));
        }
    }

    fn flush(&mut self) {
        if let Some((heap, tally)) = self.heap.take() {
            // In the child of a fork, a thread that is gone may hold the heap's locks.
            if self.process.is_some_and(Process::is_ancestor) {
                self.lists = [const { Vec::new() }; Class::COUNT];
                return std::mem::forget(heap);
            }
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

/// `None` from a thread-local's destructor, after the cache's own has run.
#[inline(always)]
fn with_cache<R>(action: impl FnOnce(&mut Cache) -> Option<R>) -> Option<R> {
    CACHE.try_with(|cache| action(&mut cache.borrow_mut())).ok().flatten()
}

#[inline]
pub(super) fn allocate(heap: &Arc<Heap>, class: Class) -> FreeCell {
    with_cache(|cache| cache.pop(heap, class)).unwrap_or_else(|| allocate_from_heap(heap, class))
}

#[cold]
fn allocate_from_heap(heap: &Arc<Heap>, class: Class) -> FreeCell {
    with_cache(|cache| Some(cache.refill_and_pop(heap, class))).unwrap_or_else(|| {
        let mut passing = Cache::EMPTY;
        passing.refill_and_pop(heap, class)
    })
}

#[inline]
pub(super) fn recycle(cell: FreeCell) {
    let mut cell = Some(cell);
    with_cache(|cache| {
        let (_, list) = cache.list_for(cell.as_ref()?)?;
        if list.len() < list.capacity() {
            list.push(cell.take()?);
        }
        Some(())
    });
    if let Some(cell) = cell {
        recycle_without_room(cell);
    }
}

#[cold]
fn recycle_without_room(cell: FreeCell) {
    let mut cell = Some(cell);
    with_cache(|cache| {
        let (class, _) = cache.list_for(cell.as_ref()?)?;
        cache.make_room(class);
        cell.take().map(|cell| cache.lists[class.index()].push(cell))
    });
    if let Some(cell) = cell {
        Arc::clone(&cell.page().get().heap).give_back([cell]);
    }
}

/// Makes the calling thread keep the cells of `heap` that it frees. Spawning does so too.
pub(crate) fn bind_thread_cache(heap: &Arc<Heap>) {
    CACHE.with(|cache| cache.borrow_mut().bind(heap));
}

/// Gives back the calling thread's cells, if they are from `heap`.
pub(crate) fn flush_thread_cache(heap: &Arc<Heap>) {
    with_cache(|cache| cache.serves(heap).then(|| cache.flush()));
}
