//! Detached Ms: those that are still in a poll, but whose P has gone to another M.
//!
//! Their number is what bounds the threads. Sleeping ones are cheap and have a high cap. Computing
//! ones compete for the cores, so theirs is low: overload must not multiply threads. A poll that
//! has computed for long is no sign of overload, and stops counting, so that a few of those cannot
//! stall the rest. But a runtime with fewer Ps than CPUs was meant to leave CPUs free.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::p::{LoanId, OwnedP, P, PSnapshot};
use crate::base::sync::Mutex;
use crate::g::{Id, Label};
use crate::sys::ThreadProbe;
use crate::threads::children::is_forking;

/// Threads asked afresh, at 4 µs each, before a retake. One found asleep may be computing by now.
const PROBES: usize = 4;

/// Those that compute are capped at twice the Ps, but at no fewer than this.
const LEAST_COMPUTING_CAP: usize = 8;

/// The CPU time, since its retake, after which a poll does not count against that cap.
const LONG_COMPUTATION: Duration = Duration::from_millis(200);

/// Where the kernel cannot be asked, a thread that has used no CPU for this long is asleep.
const STILLNESS: Duration = Duration::from_millis(30);

/// As many as Tokio's pool may have.
const DEFAULT_MAX_RETAKEN: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Asleep,
    Computing,
    /// Asleep until a child is loaded. It counts against the low cap, for the reason in `children`.
    Forking,
}

impl Activity {
    pub(super) fn of(thread: ThreadProbe) -> Self {
        Self::ask_kernel(thread).unwrap_or(Self::Computing)
    }

    fn ask_kernel(thread: ThreadProbe) -> Option<Self> {
        // Asked on both sides, since a fork may begin or end while the kernel is asked.
        let was_forking = is_forking(thread);
        Some(match thread.is_asleep()? {
            false => Self::Computing,
            true if was_forking || is_forking(thread) => Self::Forking,
            true => Self::Asleep,
        })
    }
}

/// A thread whose P was retaken, as it was last found.
#[derive(Clone, Copy)]
struct Retaken {
    thread: ThreadProbe,
    activity: Activity,
    /// Its CPU time at the retake, and now.
    cpu_times: Option<(Duration, Duration)>,
    last_ran: Instant,
}

impl Retaken {
    fn new(thread: ThreadProbe, activity: Activity) -> Self {
        let cpu_times = thread.cpu_time().map(|time| (time, time));
        Self { thread, activity, cpu_times, last_ran: Instant::now() }
    }

    fn probe(self) -> Self {
        let cpu_times = self.cpu_times.map(|(first, _)| first).zip(self.thread.cpu_time());
        let is_still = cpu_times.is_some() && cpu_times == self.cpu_times;
        let last_ran = if is_still { self.last_ran } else { Instant::now() };
        let by_clock = match is_still && last_ran.elapsed() >= STILLNESS {
            true => Activity::Asleep,
            false => Activity::Computing,
        };
        let activity = Activity::ask_kernel(self.thread).unwrap_or(by_clock);
        Self { thread: self.thread, activity, cpu_times, last_ran }
    }

    fn has_computed_long(&self) -> bool {
        self.cpu_times.is_some_and(|(first, last)| last >= first + LONG_COMPUTATION)
    }
}

#[derive(Clone, Copy)]
enum Cause {
    Retaken(Retaken),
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
    /// With fewer Ps than this, one thread beyond them may compute.
    cpus: usize,
}

impl Detached {
    /// Whoever gives `max_retaken` has said how many threads they want.
    pub(super) fn new(max_retaken: Option<usize>) -> Self {
        // Where sleeping threads count as computing, a cap of one would let two stall the rest.
        let cpus = match max_retaken {
            None if cfg!(target_os = "linux") => std::thread::available_parallelism().ok(),
            _ => None,
        };
        let max_retaken = max_retaken.unwrap_or(DEFAULT_MAX_RETAKEN);
        Self { list: Mutex::default(), max_retaken, cpus: cpus.map_or(0, usize::from) }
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
        let newcomer = Retaken::new(seen.thread, activity);
        // The lock is held across the retake, so that the old M finds its entry to remove.
        let mut list = self.list.lock();
        let count = |counts: fn(&Retaken) -> bool| {
            let earlier =
                list.iter().filter(|m| matches!(&m.cause, Cause::Retaken(m) if counts(m)));
            earlier.count() + usize::from(counts(&newcomer))
        };
        let is_short_work = |m: &Retaken| m.activity != Activity::Asleep && !m.has_computed_long();
        let computes = |m: &Retaken| m.activity == Activity::Computing;
        if count(|_| true) > self.max_retaken
            || count(is_short_work) > (2 * procs).max(LEAST_COMPUTING_CAP)
            || procs < self.cpus && computes(&newcomer) && count(computes) > 1
        {
            return None;
        }
        let p = p.retake(seen.loan)?;
        let cause = Cause::Retaken(newcomer);
        list.push(DetachedM { loan: seen.loan, running: seen.running, cause });
        Some(p)
    }

    /// Looks again at what a few of the retaken threads are doing, starting from `cursor`.
    pub(super) fn probe_some(&self, cursor: &mut usize) {
        for _ in 0..PROBES {
            let list = self.list.lock();
            *cursor = cursor.checked_sub(1).unwrap_or(list.len().saturating_sub(1));
            let Some(&DetachedM { loan, cause: Cause::Retaken(earlier), .. }) = list.get(*cursor)
            else {
                continue;
            };
            drop(list);
            let found = earlier.probe();
            if let Some(m) = self.list.lock().get_mut(*cursor)
                && m.loan == loan
                && let Cause::Retaken(known) = &mut m.cause
            {
                *known = found;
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
        let snapshot = |&DetachedM { loan, running, cause }: &DetachedM| match cause {
            Cause::Retaken(Retaken { thread, activity, .. }) => {
                Some((PSnapshot { loan, is_lent: true, running, thread }, activity))
            }
            Cause::Declared => None,
        };
        self.list.lock().iter().filter_map(snapshot).collect()
    }

    #[cold]
    pub(super) fn remove(&self, loan: LoanId) {
        self.list.lock().retain(|m| m.loan != loan);
    }

    pub(super) fn is_in_syscall(&self, id: Id) -> bool {
        self.list.lock().iter().any(|m| {
            m.running.is_some_and(|g| g.id == id)
                && !matches!(m.cause, Cause::Retaken(Retaken { activity: Activity::Computing, .. }))
        })
    }
}
