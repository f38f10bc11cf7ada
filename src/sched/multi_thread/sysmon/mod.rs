//! sysmon: the thread that notices an M stuck in one poll, and sees that nothing else waits for it.
//!
//! It needs no help from the Ms and costs them no clock read. A P that shows the same loan on two
//! ticks is stuck. Its LIFO slot, which thieves leave alone, is moved to where they look. The P
//! itself is retaken at once if its thread is asleep, and after a slice if it is computing while
//! work has nowhere else to run.

mod aging;
mod backoff;
pub(super) mod blockers;

use std::sync::Arc;
use std::task::Waker;

use super::MultiThread;
use super::detached::Activity;
use super::p::{LoanId, P, PSnapshot};
use crate::base::clock::{self, Nanos};
use crate::base::wake_all;
use crate::g::Label;
use crate::trace::{self, What};
use aging::Aging;
use backoff::{Backoff, Finding};
use blockers::{Blockers, BlockingWatch};

/// How long a G may compute before its P is retaken. Go's time slice.
const SLICE: Nanos = 10_000_000;

/// The same for a G that forks a child. It is longer, since the M that takes over may fork too,
/// and then has to stay.
const FORK_SLICE: Nanos = 100_000_000;

pub(super) struct Sysmon<'s> {
    sched: &'s MultiThread,
    /// For each P, the last loan seen and when it was first seen.
    seen: Vec<(LoanId, Nanos)>,
    aging: Aging,
    probe_cursor: usize,
    woken: Vec<Waker>,
    blockers: Option<Blockers>,
}

/// Watches until the runtime is closed.
pub(super) fn run(sched: &MultiThread, watch: Option<BlockingWatch>) {
    let mut sysmon = Sysmon::new(sched, watch);
    let mut backoff = Backoff::new();
    while !sched.is_closed() {
        let (timeout, wake_below) = backoff.sleep();
        let awakening = sched.idle.sysmon_sleep(timeout, wake_below);
        if awakening.is_short_of_ms {
            sched.notify();
        }
        let mut finding = sysmon.tick(clock::now());
        if sched.idle.busy_ps() > 0 || awakening.is_short_of_ms {
            finding = finding.max(Finding::Busy);
        }
        backoff.advance(finding, awakening.was_roused);
    }
    if let Some(blockers) = &mut sysmon.blockers {
        let now = clock::now();
        let lent = sched.ps.iter().map(|p| p.snapshot()).filter(|poll| poll.is_lent);
        let with_p = lent.map(|poll| (poll, Activity::of(poll.thread)));
        for (poll, activity) in with_p.chain(sched.detached.retaken()) {
            blockers.see(poll, activity, now, now);
        }
        blockers.settle(now, true);
    }
}

impl<'s> Sysmon<'s> {
    pub(super) fn new(sched: &'s MultiThread, watch: Option<BlockingWatch>) -> Self {
        let (aging, blockers) = (Aging::default(), watch.map(Blockers::new));
        Self { sched, seen: Vec::new(), aging, probe_cursor: 0, woken: Vec::new(), blockers }
    }

    pub(super) fn tick(&mut self, now: Nanos) -> Finding {
        let sched = self.sched;
        let mut finding = Finding::Quiet;
        let mut any_stuck = false;
        // Before the nudges, at which the Ms look for late Gs.
        self.aging.look(sched, now);
        for p in sched.ps.iter() {
            let snapshot = p.snapshot();
            if p.index == self.seen.len() {
                self.seen.push((snapshot.loan, now));
            }
            let (loan, since) = &mut self.seen[p.index];
            if snapshot.loan != *loan {
                (*loan, *since) = (snapshot.loan, now);
                finding = finding.max(Finding::WasBusy);
                p.nudge();
            } else if snapshot.is_lent {
                let since = *since;
                any_stuck = true;
                finding = finding.max(self.handle_stuck(p, snapshot, since, now));
            }
        }
        if !sched.idle.has_poller() {
            self.stand_in_for_poller(any_stuck);
        }
        if let Some(blockers) = &mut self.blockers {
            sched.detached.probe_some(&mut self.probe_cursor);
            for (poll, activity) in sched.detached.retaken() {
                blockers.see(poll, activity, now, now);
            }
            if blockers.settle(now, false) {
                finding = finding.max(Finding::Busy);
            }
        }
        finding
    }

    fn handle_stuck(
        &mut self,
        p: &Arc<P>,
        snapshot: PSnapshot,
        since: Nanos,
        now: Nanos,
    ) -> Finding {
        let sched = self.sched;
        p.nudge();
        sched.end_grazing(p);
        if let Some(stranded) = p.take_next() {
            sched.push_late(stranded);
        } else if p.queued() > 0 {
            // A G that yields wakes nobody, and another may have gone ahead of it.
            sched.notify();
        }
        let activity = Activity::of(snapshot.thread);
        if let Some(blockers) = &mut self.blockers {
            blockers.see(snapshot, activity, since, now);
        }
        let is_overdue =
            now - since >= if activity == Activity::Forking { FORK_SLICE } else { SLICE };
        if activity != Activity::Asleep && !(is_overdue && self.is_p_wanted()) {
            return Finding::Busy;
        }
        sched.detached.probe_some(&mut self.probe_cursor);
        let Some(p) = sched.detached.retake(p, snapshot, activity, sched.procs()) else {
            return Finding::Busy;
        };
        sched.records.count_retake(snapshot.running.map(|g| g.site));
        if trace::is_on() {
            let task = snapshot.running.map(Label::for_timeline);
            let retake = What::Retake { task, slept: activity != Activity::Computing };
            trace::mark(sched.on_timeline(p.shared().index), retake);
        }
        sched.hand_off(p);
        Finding::Retook
    }

    fn is_p_wanted(&self) -> bool {
        let idle = &self.sched.idle;
        idle.idle_ps() + idle.spinning() == 0 && (self.sched.has_work() || !idle.has_poller())
    }

    /// Serves timers and sockets when no M does. Even with every P stuck at the cap, the threads
    /// in `block_on` still get theirs.
    fn stand_in_for_poller(&mut self, any_stuck: bool) {
        let sched = self.sched;
        let was_polled = sched.driver.take_was_polled();
        if any_stuck && !was_polled {
            // An M that is woken for nothing goes on to wait in the poller.
            sched.notify();
        }
        sched.driver.stand_in(!was_polled, &mut self.woken);
        wake_all(&mut self.woken);
    }
}
