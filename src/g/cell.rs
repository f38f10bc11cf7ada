//! The layout of a cell, and the only code that knows the future's type.
//!
//! | Field | Who may touch it |
//! |---|---|
//! | `state`, `id`, `parent`, `site` | Anyone, while the page lives: they are atomic, even across reuse |
//! | `page` | Anyone; it never changes |
//! | `vtable` | Any reference |
//! | `join_waker` | The `JoinHandle` while `JOIN_WAKER` is clear, else the runner that sets `DEAD` |
//! | `stage` | The runner until `DEAD`, then the `JoinHandle` |

use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use super::error::Ending;
use super::page::Page;
use super::state::State;
use super::{Id, try_id};
use crate::base::contain;
use crate::base::sync::UnsafeCell;

pub(super) type Outcome<T> = Result<T, Ending>;

#[repr(C)]
pub(super) struct Header {
    pub(super) state: State,
    vtable: AtomicPtr<Vtable>,
    pub(super) page: NonNull<Page>,
    id: AtomicU64,
    pub(super) join_waker: UnsafeCell<Option<Waker>>,
    parent: AtomicU64,
    site: AtomicPtr<Location<'static>>,
    /// Room for what the G waits on, so that recording it will not grow the cell.
    _waits_on: AtomicUsize,
}

impl Header {
    pub(super) fn vacant(page: NonNull<Page>) -> Self {
        Self {
            state: State::vacant(),
            vtable: AtomicPtr::default(),
            page,
            id: AtomicU64::default(),
            join_waker: UnsafeCell::new(None),
            parent: AtomicU64::default(),
            site: AtomicPtr::default(),
            _waits_on: AtomicUsize::default(),
        }
    }

    /// # Panics
    ///
    /// If the cell has never held a G.
    #[inline]
    pub(super) fn id(&self) -> Id {
        Id::from_bits(self.id.load(Relaxed)).expect("a G has an id")
    }

    pub(super) fn parent(&self) -> Option<Id> {
        Id::from_bits(self.parent.load(Relaxed))
    }

    pub(super) fn site(&self) -> &'static Location<'static> {
        // SAFETY: it is null, or came from a `&'static` in `occupy`.
        unsafe { self.site.load(Relaxed).as_ref() }.expect("a G has a spawn site")
    }

    #[inline]
    pub(super) fn vtable(&self) -> &'static Vtable {
        // SAFETY: it is null, or came from a `&'static` in `occupy`.
        unsafe { self.vtable.load(Relaxed).as_ref() }.expect("a G has a vtable")
    }
}

/// Each function takes the cell that this table was stored in, from a caller who may touch `stage`.
pub(super) struct Vtable {
    /// Polls the future. On `Ready` the outcome has replaced it. Never unwinds.
    pub(super) poll: unsafe fn(NonNull<Header>, &mut Context<'_>) -> Poll<()>,
    /// Replaces the future with an ending. Never unwinds.
    pub(super) cancel: unsafe fn(NonNull<Header>, Ending),
    /// Moves the outcome, if it is still there, to an `Option<Outcome<T>>` that is `None`.
    pub(super) take_outcome: unsafe fn(NonNull<Header>, *mut ()),
    /// Drops the outcome, if it is still there, as its task. Never unwinds.
    pub(super) drop_outcome: unsafe fn(NonNull<Header>),
}

#[repr(C)]
pub(super) struct Cell<F: Future> {
    header: Header,
    stage: UnsafeCell<Stage<F>>,
}

/// The state word tells which field is live: `outcome` from just before `DEAD`.
union Stage<F: Future> {
    future: ManuallyDrop<F>,
    outcome: ManuallyDrop<Option<Outcome<F::Output>>>,
}

impl<F: Future> Cell<F> {
    pub(super) const LAYOUT: Layout = Layout::new::<Self>();

    const VTABLE: &'static Vtable = &Vtable {
        poll: Self::poll,
        cancel: Self::cancel,
        take_outcome: Self::take_outcome,
        drop_outcome: Self::drop_outcome,
    };

    /// Fills a cell, all but its state.
    ///
    /// # Safety
    ///
    /// The cell is free, is the caller's, and fits `Self::LAYOUT`.
    #[inline]
    pub(super) unsafe fn occupy(cell: NonNull<Header>, future: F, site: &'static Location<'_>) {
        let stage = UnsafeCell::new(Stage { future: ManuallyDrop::new(future) });
        // SAFETY: the place is in bounds and holds nothing. A header is valid while its page is.
        let header = unsafe {
            (&raw mut (*cell.cast::<Self>().as_ptr()).stage).write(stage);
            cell.as_ref()
        };
        header.vtable.store(ptr::from_ref(Self::VTABLE).cast_mut(), Relaxed);
        header.id.store(Id::to_bits(Some(Id::issue())), Relaxed);
        header.parent.store(Id::to_bits(try_id()), Relaxed);
        header.site.store(ptr::from_ref(site).cast_mut(), Relaxed);
    }

    /// # Safety
    ///
    /// As for the functions of [`Vtable`].
    #[inline]
    unsafe fn with_stage<R>(cell: NonNull<Header>, access: impl FnOnce(*mut Stage<F>) -> R) -> R {
        // SAFETY: `occupy` wrote a `Stage<F>` there.
        unsafe { (*cell.cast::<Self>().as_ptr()).stage.with_mut(access) }
    }

    unsafe fn poll(cell: NonNull<Header>, cx: &mut Context<'_>) -> Poll<()> {
        let poll = |stage: *mut Stage<F>| {
            // SAFETY: the future is live and the caller's. It is dropped where it lies.
            let future = unsafe { Pin::new_unchecked(&mut *(*stage).future) };
            let outcome = match panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(value)) => Ok(value),
                Err(payload) => Err(Ending::panicked(payload)),
            };
            // SAFETY: as above.
            unsafe { Self::replace_future(stage, outcome) };
            Poll::Ready(())
        };
        // SAFETY: the caller's promise.
        unsafe { Self::with_stage(cell, poll) }
    }

    unsafe fn cancel(cell: NonNull<Header>, ending: Ending) {
        // SAFETY: the caller is the runner, so the future is live and the caller's.
        unsafe { Self::with_stage(cell, |stage| Self::replace_future(stage, Err(ending))) }
    }

    /// # Safety
    ///
    /// The future is live and the caller's.
    #[inline(always)]
    unsafe fn replace_future(stage: *mut Stage<F>, mut outcome: Outcome<F::Output>) {
        // SAFETY: the caller's promise. A drop that unwinds still counts as done.
        let drop_future = || unsafe { ManuallyDrop::drop(&mut (*stage).future) };
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(drop_future)) {
            // The joiner hears of the first panic.
            let mut loser = Err(Ending::panicked(payload));
            if !matches!(outcome, Err(Ending::Panicked(_))) {
                std::mem::swap(&mut outcome, &mut loser);
            }
            contain(|| drop(loser));
        }
        // SAFETY: the stage is empty now.
        unsafe { (*stage).outcome = ManuallyDrop::new(Some(outcome)) };
    }

    unsafe fn take_outcome(cell: NonNull<Header>, into: *mut ()) {
        let into = into.cast::<Option<Outcome<F::Output>>>();
        // SAFETY: the outcome is live and the caller's, and `into` has that type.
        unsafe { Self::with_stage(cell, |stage| into.write(Option::take(&mut (*stage).outcome))) }
    }

    unsafe fn drop_outcome(cell: NonNull<Header>) {
        // SAFETY: the outcome is live and the caller's.
        let outcome =
            unsafe { Self::with_stage(cell, |stage| Option::take(&mut (*stage).outcome)) };
        if outcome.is_some() {
            // SAFETY: the caller's reference keeps the page alive.
            unsafe { cell.as_ref() }.id().enter(|| contain(|| drop(outcome)));
        }
    }
}
