//! The scheduling policy: where an M looks for its next piece of work, and in what order.

use std::hint::spin_loop;
use std::task::Waker;

use super::Sched;
use super::p::OwnedP;
use super::ring::HALF;
use crate::base::clock::{self, NEVER, Nanos};
use crate::g::Runnable;

/// Polls between looks at the timers, the poller and the global queue. A prime, as in Go, so that
/// it does not fall into step with a program's own period.
const CHECKUP_INTERVAL: u32 = 61;

/// Gs from outside that go ahead of the ring after a checkup.
const INJECTED_PER_CHECKUP: u32 = 16;

/// Polls in a row from the LIFO slot while others wait in the ring.
const LIFO_RUN: u32 = 16;

/// The least time between a busy M's system calls to the poller.
const NETPOLL_INTERVAL: Nanos = 20_000;

/// How long an M looks for work before it sleeps: about what sleeping and waking would cost.
const SPIN: Nanos = 30_000;

/// An M spins only if its last wait for work was shorter than this. Under light load spinning
/// would be most of the CPU time, and would find nothing.
const SPIN_WORTH_WAIT: Nanos = 100_000;

/// Time between a spinner's looks, each of which takes cache lines from the busy Ms.
const SPIN_GAP: Nanos = 1_000;

/// Moving a G this short to another core costs more than running it.
const TINY_POLL: Nanos = 200;

/// After a batch of tiny Gs, how long a thief leaves the others alone.
const TINY_PAUSE: Nanos = 10_000;

pub(super) enum Work {
    Poll(Runnable),
    /// Wake what has been collected. This goes before any poll or sleep: no other thread can reach
    /// those wakers.
    Wake,
}

pub(super) struct Search<'s> {
    sched: &'s Sched,
    random: fastrand::Rng,
    is_spinning: bool,
    polls: u32,
    next_checkup: u32,
    injected_turns: u32,
    has_spilled_turn: bool,
    lifo_run: u32,
    last_netpoll: Nanos,
    /// When this M ran out of work, while it has found none.
    idle_since: Option<Nanos>,
    last_wait: Nanos,
    /// The time and the count of polls when this M last took Gs from elsewhere.
    batch_start: Option<(Nanos, u32)>,
}

impl<'s> Search<'s> {
    pub(super) fn new(sched: &'s Sched) -> Self {
        Self {
            sched,
            random: fastrand::Rng::new(),
            is_spinning: false,
            polls: 0,
            next_checkup: 0,
            injected_turns: 0,
            has_spilled_turn: false,
            lifo_run: 0,
            last_netpoll: 0,
            idle_since: None,
            last_wait: NEVER,
            batch_start: None,
        }
    }

    /// Called with a new P. If it was retaken, its ring may be full of more Gs that block, so
    /// those from outside go first.
    pub(super) fn restart(&mut self, is_spinning: bool) {
        self.is_spinning = is_spinning;
        self.injected_turns = INJECTED_PER_CHECKUP;
        self.batch_start = None;
    }

    /// Called on giving up the P. Tells whether the M was spinning.
    pub(super) fn abandon(&mut self) -> bool {
        std::mem::take(&mut self.is_spinning)
    }

    /// `None` if the M should give up its P.
    #[inline]
    pub(super) fn find_work(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        let work = self.choose(p, woken)?;
        self.polls = self.polls.wrapping_add(1);
        if self.is_spinning || self.idle_since.is_some() {
            self.end_search();
        }
        Some(work)
    }

    #[inline]
    fn choose(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        if !woken.is_empty() {
            return Some(Work::Wake);
        }
        if (self.polls == self.next_checkup || p.take_nudge())
            && let Some(work) = self.checkup(p, woken)
        {
            return Some(work);
        }
        if self.injected_turns > 0
            && let Some(g) = self.take_global_turn()
        {
            return Some(Work::Poll(g));
        }
        self.pop_local(p).map(Work::Poll).or_else(|| self.look_elsewhere(p, woken))
    }

    /// Serves what a ring that is never empty would starve.
    #[cold]
    fn checkup(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        let sched = self.sched;
        self.next_checkup = self.polls.wrapping_add(CHECKUP_INTERVAL);
        self.injected_turns = INJECTED_PER_CHECKUP;

        // With an M in the poller, sockets and the other Ps' timers are seen to.
        let stands_in = !sched.idle.has_poller();
        let other = &sched.ps[self.random.usize(..sched.ps.len())];
        let timers =
            [&p.shared().timers, if stands_in { &other.timers } else { &p.shared().timers }];
        let polls_sockets = stands_in && sched.netpoll.has_sources();
        if polls_sockets || timers.iter().any(|timers| timers.earliest() != NEVER) {
            let now = clock::now();
            timers.iter().for_each(|timers| timers.fire(now, woken));
            if polls_sockets && now - self.last_netpoll >= NETPOLL_INTERVAL {
                self.poll_sockets(now, woken);
            }
        }

        self.has_spilled_turn = true;
        (!woken.is_empty()).then_some(Work::Wake)
    }

    #[cold]
    fn take_global_turn(&mut self) -> Option<Runnable> {
        let mut spilled = None;
        if std::mem::take(&mut self.has_spilled_turn) {
            self.sched.global.take_spilled(1, |g| spilled = Some(g));
        }
        if spilled.is_some() {
            return spilled;
        }
        let g = self.sched.global.pop_injected();
        self.injected_turns = if g.is_some() { self.injected_turns - 1 } else { 0 };
        g
    }

    #[inline]
    fn pop_local(&mut self, p: &mut OwnedP) -> Option<Runnable> {
        if let Some(g) = p.shared().take_next() {
            if self.lifo_run < LIFO_RUN || p.shared().queued() == 0 {
                self.lifo_run = self.lifo_run.saturating_add(1);
                return Some(g);
            }
            p.push_back(g, &self.sched.global);
        }
        self.lifo_run = 0;
        p.shared().pop()
    }

    /// The P's own queues are empty.
    #[inline(never)]
    fn look_elsewhere(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        let mut now = clock::now();
        let started = *self.idle_since.get_or_insert(now);
        if self.last_batch_was_tiny(now) && self.sched.global.spilled_len() == 0 && self.spin() {
            now = pause_until(now + TINY_PAUSE);
        }
        let deadline = if self.last_wait < SPIN_WORTH_WAIT { started + SPIN } else { now };
        loop {
            p.shared().timers.fire(now, woken);
            if woken.is_empty() && self.take_global(p) {
                return self.start_batch(p, now);
            }
            if woken.is_empty() && !self.sched.idle.has_poller() {
                self.poll_sockets(now, woken);
            }
            if !woken.is_empty() {
                return Some(Work::Wake);
            }
            if !self.spin() {
                return None;
            }
            let has_stolen = self.steal(p, now, woken);
            if !woken.is_empty() {
                return Some(Work::Wake);
            }
            if has_stolen {
                return self.start_batch(p, now);
            }
            if now >= deadline {
                return None;
            }
            now = pause_until(now + SPIN_GAP);
        }
    }

    fn last_batch_was_tiny(&mut self, now: Nanos) -> bool {
        self.batch_start.take().is_some_and(|(start, polls_before)| {
            now - start < Nanos::from(self.polls.wrapping_sub(polls_before)) * TINY_POLL
        })
    }

    fn start_batch(&mut self, p: &mut OwnedP, now: Nanos) -> Option<Work> {
        self.batch_start = Some((now, self.polls));
        // While they were in transit no other M could see these Gs. A spinner's last look tells.
        if !self.is_spinning && p.shared().queued() > 1 {
            self.sched.notify();
        }
        p.shared().pop().map(Work::Poll)
    }

    /// Moves this P's share of the global queue to its empty ring.
    fn take_global(&mut self, p: &mut OwnedP) -> bool {
        let global = &self.sched.global;
        let share = |len: usize| len.div_ceil(self.sched.ps.len()).min(HALF);
        let mut taken = false;
        let mut keep = |g| {
            assert!(p.try_push_back(g).is_ok(), "two halves fit in an empty ring");
            taken = true;
        };
        let injected = std::iter::from_fn(|| global.pop_injected());
        injected.take(share(global.injected_len())).for_each(&mut keep);
        global.take_spilled(share(global.spilled_len()), keep);
        taken
    }

    /// Takes half of some ring, and collects the other Ps' due timers on the way.
    fn steal(&mut self, p: &mut OwnedP, now: Nanos, woken: &mut Vec<Waker>) -> bool {
        let (before, after) = self.sched.ps.split_at(self.random.usize(..self.sched.ps.len()));
        after.iter().chain(before).any(|victim| {
            victim.timers.fire(now, woken);
            p.steal_from(victim) > 0
        })
    }

    fn poll_sockets(&mut self, now: Nanos, woken: &mut Vec<Waker>) {
        self.last_netpoll = now;
        self.sched.poll_sockets(woken);
    }

    /// Whether this M is a spinner, after trying to become one.
    fn spin(&mut self) -> bool {
        self.is_spinning = self.is_spinning || self.sched.idle.try_start_spinning();
        self.is_spinning
    }

    #[cold]
    fn end_search(&mut self) {
        if let Some(since) = self.idle_since.take() {
            self.last_wait = clock::now() - since;
        }
        if std::mem::take(&mut self.is_spinning) {
            self.sched.summon(self.sched.idle.stop_spinning(|| self.sched.has_work()));
        }
    }
}

/// Busy-waits without touching shared memory, and gives the time.
fn pause_until(deadline: Nanos) -> Nanos {
    loop {
        let now = clock::now();
        if now >= deadline {
            return now;
        }
        (0..4).for_each(|_| spin_loop());
    }
}
