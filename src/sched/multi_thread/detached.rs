//! Detached Ms: those that are still in a poll, but whose P has gone to another M.
//!
//! Their number is what bounds the threads. Sleeping ones are cheap and have a high cap. Computing
//! ones compete for the cores, so theirs is low: overload must not multiply threads.

use std::sync::Arc;

use super::p::{LoanId, OwnedP, P, PSnapshot};
use crate::base::sync::Mutex;
use crate::g::{Id, Label};
use crate::sys::ThreadProbe;
use crate::threads::children::is_forking;

/// Threads asked afresh, at 4 µs each, before a retake. One found asleep may be computing by now.
const PROBES: usize = 4;

/// Those that compute are capped at twice the Ps, but at no fewer than this.
const LEAST_COMPUTING_CAP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Asleep,
    Computing,
    /// Asleep until a child is loaded. For the caps it is computing, for the reason in `children`.
    Forking,
}

impl Activity {
    pub(super) fn of(thread: ThreadProbe) -> Self {
        // Asked on both sides, since a fork may begin or end while the kernel is asked.
        let was_forking = is_forking(thread);
        match thread.is_asleep() {
            false => Self::Computing,
            true if was_forking || is_forking(thread) => Self::Forking,
            true => Self::Asleep,
        }
    }
}

#[derive(Clone, Copy)]
enum Cause {
    Retaken(ThreadProbe, Activity),
    /// In `block_in_place`. No cap applies, or waiters could starve what they await.
    Declared,
}

struct DetachedM {
    loan: LoanId,
    running: Option<Label>,
    cause: Cause,
}

pub(super) struct Detached {
    list: Mutex<Vec<DetachedM>>,
    max_retaken: usize,
}

impl Detached {
    pub(super) fn new(max_retaken: usize) -> Self {
        Self { list: Mutex::default(), max_retaken }
    }

    pub(super) fn may_retake(&self) -> bool {
        self.max_retaken > 0
    }

    /// Retakes `p` if the caps allow it and the loan is still going on.
    pub(super) fn retake(
        &self,
        p: &Arc<P>,
        seen: PSnapshot,
        activity: Activity,
        procs: usize,
    ) -> Option<OwnedP> {
        // The lock is held across the retake, so that the old M finds its entry to remove.
        let mut list = self.list.lock();
        let (mut retaken, mut computing) = (0, usize::from(activity != Activity::Asleep));
        for m in list.iter() {
            if let Cause::Retaken(_, activity) = m.cause {
                retaken += 1;
                computing += usize::from(activity != Activity::Asleep);
            }
        }
        if retaken >= self.max_retaken || computing > (2 * procs).max(LEAST_COMPUTING_CAP) {
            return None;
        }
        let p = p.retake(seen.loan)?;
        let cause = Cause::Retaken(seen.thread, activity);
        list.push(DetachedM { loan: seen.loan, running: seen.running, cause });
        Some(p)
    }

    /// Looks again at what a few of the retaken threads are doing, starting from `cursor`.
    pub(super) fn probe_some(&self, cursor: &mut usize) {
        for _ in 0..PROBES {
            let list = self.list.lock();
            *cursor = cursor.checked_sub(1).unwrap_or(list.len().saturating_sub(1));
            let Some(&DetachedM { loan, cause: Cause::Retaken(thread, _), .. }) = list.get(*cursor)
            else {
                continue;
            };
            drop(list);
            let activity = Activity::of(thread);
            if let Some(m) = self.list.lock().get_mut(*cursor)
                && m.loan == loan
                && let Cause::Retaken(_, known) = &mut m.cause
            {
                *known = activity;
            }
        }
    }

    /// Gives the G of the loan. The caller need not know it if the P was retaken.
    pub(super) fn declare(&self, loan: LoanId, running: Option<Label>) -> Option<Label> {
        let mut list = self.list.lock();
        let retaken = list.extract_if(.., |m| m.loan == loan).next();
        let running = running.or(retaken.and_then(|m| m.running));
        list.push(DetachedM { loan, running, cause: Cause::Declared });
        running
    }

    pub(super) fn count(&self) -> usize {
        self.list.lock().len()
    }

    /// The polls that go on after a retake, and what each was last found doing.
    pub(super) fn retaken(&self) -> Vec<(PSnapshot, Activity)> {
        let sight = |&DetachedM { loan, running, cause }: &DetachedM| match cause {
            Cause::Retaken(thread, doing) => {
                Some((PSnapshot { loan, is_lent: true, running, thread }, doing))
            }
            Cause::Declared => None,
        };
        self.list.lock().iter().filter_map(sight).collect()
    }

    #[cold]
    pub(super) fn remove(&self, loan: LoanId) {
        self.list.lock().retain(|m| m.loan != loan);
    }

    pub(super) fn is_in_syscall(&self, id: Id) -> bool {
        self.list.lock().iter().any(|m| {
            m.running.is_some_and(|g| g.id == id)
                && !matches!(m.cause, Cause::Retaken(_, Activity::Computing))
        })
    }
}
