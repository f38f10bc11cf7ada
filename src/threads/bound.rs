//! The one bound on a runtime's threads beyond one for each P.
//!
//! Three things ask for such threads: blocking jobs, hand-offs in `block_in_place`, and retakes. At
//! the bound the first two wait, and a thread that one of them is done with goes to the other, so
//! neither starves. A retake only gets what they leave, and never keeps a job from a thread: the
//! stuck task may be waiting for that job.
//!
//! Those who wait may be what the others are blocked on. So unless the bound is *strict*, as
//! Tokio's is, one more thread may start each time that they have got nowhere for [`STALL`].

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use crate::base::clock::Nanos;

/// Long beside a wake-up, and so slow that calls which do end add few threads.
pub(crate) const STALL: Nanos = 10_000_000;

/// What the scheduler needs from the blocking pool, which is a layer above it.
pub(crate) trait JobThreads: Send + Sync {
    /// Starts one more job, though the bound is reached.
    fn take_over_thread(self: Arc<Self>);

    /// Has an idle thread retire, if the pool has more than `threads`.
    fn trim_to(&self, threads: usize);
}

struct Terms {
    limit: usize,
    is_strict: bool,
    pool: Weak<dyn JobThreads>,
}

/// Each side reads the other's count without a common lock, so a race may pass the bound by one.
#[derive(Default)]
pub(crate) struct Bound {
    /// Without them there is no bound.
    terms: OnceLock<Terms>,
    jobs: AtomicUsize,
    /// This and the next are SeqCst: the pool sees a hand-off end, or that sees the pool wait.
    hand_offs: AtomicUsize,
    is_job_waiting: AtomicBool,
    is_p_waiting: AtomicBool,
    hand_offs_ended: AtomicU64,
}

impl Bound {
    pub(crate) fn set(&self, limit: usize, is_strict: bool, pool: Weak<dyn JobThreads>) {
        assert!(self.terms.set(Terms { limit, is_strict, pool }).is_ok(), "it is set once");
    }

    fn limit(&self) -> usize {
        self.terms.get().map_or(usize::MAX, |terms| terms.limit)
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.terms.get().is_some_and(|terms| terms.is_strict)
    }

    /// The pool's threads that are not idle.
    pub(crate) fn note_jobs(&self, jobs: usize) {
        self.jobs.store(jobs, Relaxed);
    }

    /// How many more Ms than Ps there may be.
    pub(crate) fn extra_ms(&self) -> usize {
        self.limit().saturating_sub(self.jobs.load(Relaxed))
    }

    pub(crate) fn excess(&self, threads: usize) -> usize {
        threads.saturating_sub(self.limit())
    }

    /// Called with a new M: an idle thread of the pool makes room for it, if need be.
    pub(crate) fn make_room_for(&self, extra_ms: usize) {
        if let Some(pool) = self.terms.get().and_then(|terms| terms.pool.upgrade()) {
            pool.trim_to(self.limit().saturating_sub(extra_ms));
        }
    }

    /// Whether a job may start beside `jobs`. If not, the next hand-off to end starts it.
    pub(crate) fn admits_job(&self, jobs: usize) -> bool {
        let has_room = || jobs + self.hand_offs.load(SeqCst) < self.limit();
        has_room() || {
            self.is_job_waiting.store(true, SeqCst);
            has_room()
        }
    }

    pub(crate) fn hand_offs(&self) -> usize {
        self.hand_offs.load(Relaxed)
    }

    pub(crate) fn hand_offs_ended(&self) -> u64 {
        self.hand_offs_ended.load(Relaxed)
    }

    pub(crate) fn begin_hand_off(&self) {
        self.hand_offs.fetch_add(1, SeqCst);
    }

    pub(crate) fn end_hand_off(&self) {
        let before = self.hand_offs.fetch_sub(1, SeqCst);
        debug_assert!(before > 0, "a hand-off ended twice");
        self.hand_offs_ended.fetch_add(1, Relaxed);
        if self.is_job_waiting.load(SeqCst)
            && self.is_job_waiting.swap(false, SeqCst)
            && let Some(pool) = self.terms.get().and_then(|terms| terms.pool.upgrade())
        {
            pool.take_over_thread();
        }
    }

    /// Whether the bound is keeping a P from an M.
    pub(crate) fn is_p_waiting(&self) -> bool {
        self.is_p_waiting.load(Relaxed)
    }

    pub(crate) fn note_p_waiting(&self, is_waiting: bool) {
        if self.is_p_waiting() != is_waiting {
            self.is_p_waiting.store(is_waiting, Relaxed);
        }
    }
}
