//! All the cells of one runtime: a slab of pages, which is both the shared free list and Go's
//! `allgs`.
//!
//! Threads come here only with whole batches of cells (see [`super::cache`]). Each page has a mask
//! of its free cells. A page with all of them free is kept as a spare, up to a bound, and beyond
//! that goes back to the allocator.
//!
//! All threads share the lock, so the work under it is by the page and never by the cell. Cells are
//! sorted into masks before it is taken, and listed after it is released. Pages are allocated and
//! freed outside it.

use std::alloc::Layout;
use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::counts::Counts;
use super::page::{Class, PageRef};
use crate::base::PagedSlab;
use crate::base::sync::Mutex;
use crate::g::cell::Header;
use crate::g::record::delay::Delays;
use crate::g::runnable::RawG;
use crate::g::{Histogram, Kind, Runnable, Schedule};

/// Empty pages kept for the next burst: room for about 20,000 small tasks.
const SPARE_BYTES: usize = 2 << 20;

/// The most pages that one hold of the lock deals with: a batch of cells, each from its own page.
const PAGES_PER_LOCK: usize = 64;

/// A cell that holds no G. Whoever has this value may fill the cell.
pub(in crate::g) struct FreeCell(NonNull<Header>);

impl FreeCell {
    /// # Safety
    ///
    /// The cell is dead, its stage and waker slot are empty, and nothing else refers to it.
    #[inline]
    pub(in crate::g) unsafe fn new(cell: NonNull<Header>) -> Self {
        Self(cell)
    }

    #[inline]
    pub(in crate::g) fn as_ptr(&self) -> NonNull<Header> {
        self.0
    }

    #[inline]
    pub(in crate::g) fn has_been_used(&self) -> bool {
        // SAFETY: a page lives while any of its cells is out of the arena.
        unsafe { self.0.as_ref() }.try_id().is_some()
    }

    #[inline]
    pub(in crate::g) fn page(&self) -> PageRef {
        // SAFETY: a page lives while any of its cells is out of the arena.
        PageRef(unsafe { self.0.as_ref() }.page)
    }
}

pub(crate) struct Arena {
    pub(in crate::g) schedule_here: fn(Runnable) -> Result<(), Runnable>,
    /// Weak, so that a forgotten waker keeps a page alive and not a whole runtime.
    pub(in crate::g) scheduler: Weak<dyn Schedule>,
    pages: CachePadded<Mutex<Pages>>,
    pub(crate) counts: CachePadded<Counts>,
    pub(in crate::g) delays: CachePadded<Delays>,
}

struct Pages {
    all: PagedSlab<Entry>,
    /// For each class, the keys of the pages with some cells free but not all.
    partial: Vec<Vec<usize>>,
    /// For each class, the keys of the empty pages; then those of the empty unpooled ones.
    spare: Vec<Vec<usize>>,
    spare_bytes: usize,
    spare_limit: usize,
    /// Walks in progress. No page is freed during one.
    walkers: usize,
}

struct Entry {
    page: PageRef,
    free: u64,
    /// The entry's place in its `partial` list, while it is in one.
    position: usize,
}

const UNPOOLED: usize = Class::COUNT;

impl Arena {
    pub(crate) fn new<S: Schedule>(scheduler: Weak<S>) -> Arc<Self> {
        let pages = Pages {
            all: PagedSlab::default(),
            partial: vec![Vec::new(); Class::COUNT],
            spare: vec![Vec::new(); Class::COUNT + 1],
            spare_bytes: 0,
            spare_limit: SPARE_BYTES,
            walkers: 0,
        };
        let pages = CachePadded::new(Mutex::new(pages));
        Arc::new(Self {
            schedule_here: S::schedule_here,
            scheduler,
            pages,
            counts: CachePadded::default(),
            delays: CachePadded::default(),
        })
    }

    /// Adds at least one cell to `into`, and stops once it has `wanted`.
    pub(in crate::g) fn take(
        self: &Arc<Self>,
        class: Class,
        wanted: usize,
        into: &mut Vec<FreeCell>,
    ) {
        let (mut masks, mut count) = ([None; PAGES_PER_LOCK], into.len());
        let mut pages = self.pages.lock();
        let masks = fill(&mut masks, || {
            let key = (count < wanted).then(|| pages.pop_open(class))??;
            let entry = &mut pages.all[key];
            count += entry.free.count_ones() as usize;
            Some((entry.page, mem::take(&mut entry.free)))
        });
        drop(pages);
        masks.iter().flatten().for_each(|&(page, mask)| hand_out(page, mask, into));
        if into.is_empty() {
            let page = self.register(PageRef::pooled(self, class));
            hand_out(page, page.all_cells(), into);
        }
    }

    /// One cell, for a thread whose lists serve another arena.
    pub(in crate::g) fn take_one(self: &Arc<Self>, class: Class, kind: Kind) -> FreeCell {
        let mut pages = self.pages.lock();
        let (page, free) = match pages.pop_open(class) {
            Some(key) => (pages.all[key].page, mem::take(&mut pages.all[key].free)),
            None => {
                drop(pages);
                let page = self.register(PageRef::pooled(self, class));
                pages = self.pages.lock();
                (page, page.all_cells())
            }
        };
        let others = free & (free - 1);
        if others != 0 {
            pages.mark_free(page, others);
        }
        drop(pages);
        let cell = page.cells().nth(free.trailing_zeros() as usize).expect("its bit is set");
        let cell = FreeCell(cell);
        self.counts.with_shared(|count| count.note_spawn(kind, cell.has_been_used()));
        cell
    }

    /// A cell too large or too aligned for any class.
    pub(in crate::g) fn take_unpooled(self: &Arc<Self>, cell: Layout, kind: Kind) -> FreeCell {
        self.counts.with_shared(|count| count.note_spawn(kind, false));
        FreeCell(
            self.register(PageRef::single(self, cell)).cells().next().expect("it has one cell"),
        )
    }

    fn register(&self, page: PageRef) -> PageRef {
        let mut pages = self.pages.lock();
        let key = pages.all.insert(Entry { page, free: 0, position: 0 });
        // SAFETY: the page is new, and others can find it only once the lock is released.
        unsafe { page.set_key(key) };
        page
    }

    /// Takes back cells of this arena.
    pub(in crate::g) fn give_back(self: &Arc<Self>, cells: impl IntoIterator<Item = FreeCell>) {
        let mut cells = cells.into_iter().peekable();
        while cells.peek().is_some() {
            let mut masks = [None; PAGES_PER_LOCK];
            let masks = fill(&mut masks, || {
                let first = cells.next()?;
                let page = first.page();
                debug_assert!(Arc::ptr_eq(&page.get().arena, self));
                // Neighbours tend to be freed together.
                let mut mask = page.bit_of(first.0);
                while let Some(next) = cells.next_if(|next| next.page().0 == page.0) {
                    mask |= page.bit_of(next.0);
                }
                Some((page, mask))
            });
            self.change_and_trim(|pages| {
                masks.iter().flatten().for_each(|&(page, mask)| pages.mark_free(page, mask))
            });
        }
    }

    /// Stops keeping spare pages. Pages hold the arena, so this is what lets both go.
    pub(crate) fn close(self: &Arc<Self>) {
        self.change_and_trim(|pages| pages.spare_limit = 0);
    }

    /// The receiver is an `Arc` so that it outlives the pages freed here.
    fn change_and_trim(self: &Arc<Self>, change: impl FnOnce(&mut Pages)) {
        let mut excess = [None; PAGES_PER_LOCK];
        let mut pages = self.pages.lock();
        change(&mut pages);
        loop {
            let excess = fill(&mut excess, || pages.pop_excess());
            drop(pages);
            for page in excess.iter().flatten() {
                // SAFETY: all its cells are free, it has left the slab, and no walk has a copy.
                unsafe { page.free() };
            }
            if excess.len() < PAGES_PER_LOCK {
                return;
            }
            pages = self.pages.lock();
        }
    }

    /// Cancels every G: at once on this thread, or, for one being polled, when that poll ends.
    pub(crate) fn cancel_all(self: &Arc<Self>) {
        self.cancel_from(&AtomicUsize::new(0), || {});
    }

    /// The same, for the pages from the key in `cursor` on. Threads that share it share the walk,
    /// so one can take over from another that is held up in a destructor.
    pub(crate) fn cancel_from(
        self: &Arc<Self>,
        cursor: &AtomicUsize,
        mut on_progress: impl FnMut(),
    ) {
        self.pages.lock().walkers += 1;
        let _walk = Walk { arena: self, pages: Vec::new() };
        let next_page = || {
            let pages = self.pages.lock();
            pages.all.first_from(cursor.load(Relaxed)).map(|(key, entry)| (key, entry.page))
        };
        while let Some((key, page)) = next_page() {
            for cell in page.cells() {
                // SAFETY: no page is freed while a walk lasts.
                unsafe { RawG::cancel_if_live(cell, &mut on_progress) };
            }
            cursor.fetch_max(key + 1, Relaxed);
            on_progress();
        }
    }

    pub(crate) fn delays(&self) -> Histogram {
        self.delays.read()
    }

    pub(in crate::g) fn walk(self: &Arc<Self>) -> Walk<'_> {
        let mut pages = self.pages.lock();
        pages.walkers += 1;
        Walk { arena: self, pages: pages.all.values().map(|entry| entry.page).collect() }
    }
}

/// Every cell, free ones too, kept in memory with no lock held. Cells may be reused meanwhile.
pub(in crate::g) struct Walk<'h> {
    arena: &'h Arc<Arena>,
    pages: Vec<PageRef>,
}

impl Walk<'_> {
    pub(in crate::g) fn headers(&self) -> impl Iterator<Item = &Header> {
        let cells = self.pages.iter().flat_map(|page| page.cells());
        // SAFETY: no page is freed while a walk lasts.
        cells.map(|cell| unsafe { cell.as_ref() })
    }
}

impl Drop for Walk<'_> {
    fn drop(&mut self) {
        self.arena.change_and_trim(|pages| pages.walkers -= 1);
    }
}

/// Collects from `next` until it or `places` runs out. Unlike a `Vec`, it calls no allocator.
fn fill<T>(places: &mut [Option<T>], mut next: impl FnMut() -> Option<T>) -> &[Option<T>] {
    let mut filled = 0;
    while filled < places.len()
        && let Some(value) = next()
    {
        places[filled] = Some(value);
        filled += 1;
    }
    &places[..filled]
}

/// Pushes the cells of `mask` so that they pop in address order, which the CPU prefetches.
fn hand_out(page: PageRef, mask: u64, into: &mut Vec<FreeCell>) {
    if mask == page.all_cells() {
        return into.extend(page.cells().rev().map(FreeCell));
    }
    let cells = page.cells().enumerate().rev();
    into.extend(cells.filter(|(index, _)| mask >> index & 1 == 1).map(|(_, cell)| FreeCell(cell)));
}

impl Pages {
    /// Partial pages go first, so that the spares can be let go.
    fn pop_open(&mut self, class: Class) -> Option<usize> {
        self.partial[class.index()].pop().or_else(|| self.pop_spare(class.index()))
    }

    fn pop_spare(&mut self, list: usize) -> Option<usize> {
        let key = self.spare[list].pop()?;
        self.spare_bytes -= self.all[key].page.bytes();
        Some(key)
    }

    #[inline]
    fn mark_free(&mut self, page: PageRef, mask: u64) {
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
    fn pop_excess(&mut self) -> Option<PageRef> {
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
