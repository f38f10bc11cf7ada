//! Task ids, and which task the thread is running.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::sync::per_thread;

/// Ids that a thread takes at once, so that spawning rarely touches the shared counter.
const BATCH: u64 = 1024;

/// A task that wakes itself, as in a yield, notes it here and saves an atomic operation.
const WOKE_ITSELF: u64 = 1 << 63;

/// The task has awaited `exit`.
const EXITING: u64 = 1 << 62;

static NEXT_BATCH: AtomicU64 = AtomicU64::new(0);

per_thread! {
    static LAST_ISSUED: Cell<u64> = Cell::new(0);
    /// The running task's id, or zero, and the flags above.
    static CURRENT: Cell<u64> = Cell::new(0);
}

/// Identifies a task. No two tasks of a process ever share one, but their order means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(NonZeroU64);

impl Id {
    #[inline]
    pub(super) fn issue() -> Self {
        LAST_ISSUED.with(|last| {
            if last.get().is_multiple_of(BATCH) {
                last.set(NEXT_BATCH.fetch_add(BATCH, Relaxed));
            }
            let id = NonZeroU64::MIN.saturating_add(last.get());
            last.set(id.get());
            Self(id)
        })
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Option<Self> {
        NonZeroU64::new(bits).map(Self)
    }

    #[inline]
    pub(crate) fn to_bits(id: Option<Self>) -> u64 {
        id.map_or(0, |id| id.0.get())
    }

    /// Ids that one thread issued in a row mostly share this.
    pub(super) fn batch(self) -> u64 {
        self.0.get() / BATCH
    }

    /// Runs `user_code`, which must not unwind, as this task.
    #[inline(always)]
    pub(super) fn enter<R>(self, user_code: impl FnOnce() -> R) -> R {
        let outer = CURRENT.with(|current| current.replace(self.0.get()));
        let result = user_code();
        CURRENT.with(|current| current.set(outer));
        result
    }

    /// Notes a wake if this is the task that the thread is running, and tells whether it is.
    #[inline]
    pub(super) fn note_wake_if_current(self) -> bool {
        let is_current = try_id() == Some(self);
        if is_current {
            CURRENT.with(|current| current.set(current.get() | WOKE_ITSELF));
        }
        is_current
    }
}

/// Makes the running task end when this poll does.
pub(crate) fn note_exit() {
    CURRENT.with(|current| current.set(current.get() | EXITING));
}

#[inline]
pub(super) fn is_exiting() -> bool {
    CURRENT.with(Cell::get) & EXITING != 0
}

/// Whether the running task has noted a wake.
#[inline]
pub(crate) fn woke_itself() -> bool {
    CURRENT.with(Cell::get) & WOKE_ITSELF != 0
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of the calling task.
///
/// # Panics
///
/// Outside a task. The future given to `block_on` is not a task; see [`try_id`].
///
/// ```
/// # gpm::block_on(async {
/// let task = gpm::spawn(async { gpm::task::id() });
/// assert_eq!(task.id(), task.await.unwrap());
/// # });
/// ```
#[track_caller]
pub fn id() -> Id {
    try_id().expect("gpm::task::id() was called outside a task")
}

/// The id of the calling task, or `None` outside one.
#[inline]
pub fn try_id() -> Option<Id> {
    Id::from_bits(CURRENT.with(Cell::get) & !(WOKE_ITSELF | EXITING))
}
