//! The scheduling policy: where an M looks for its next piece of work, and in what order.
//!
//! What is newest and nearest is fastest: the LIFO slot, then the ring. That order alone would starve
//! the rest, and a count of polls cannot say when it has, since a poll may take any time. So sysmon
//! nudges each busy P every millisecond, and Gs that are queued by then are owed a *turn*.

use std::task::Waker;

use crossbeam_deque::Worker;

use super::MultiThread;
use super::p::OwnedP;
use super::runq::{CAPACITY, HALF};
use super::spin::{SPIN_GAP, Spin, TINY_PAUSE, pause_until};
use super::turns::{Queue, Turns};
use crate::base::clock::{self, NEVER, Nanos};
use crate::g::Runnable;
use crate::trace::{self, What};

/// Polls between looks at the timers, the poller and the global queue. A prime, as in Go, so that
/// it does not fall into step with a program's own period.
const CHECKUP_INTERVAL: u32 = 61;

/// Polls in a row from the LIFO slot while others wait in the ring.
const LIFO_RUN: u32 = 16;

/// The least time between a busy M's system calls to the poller.
const NETPOLL_INTERVAL: Nanos = 20_000;

pub(super) enum Work {
    Poll(Runnable),
    /// Wake what has been collected. This goes before any poll or sleep: no other thread can reach
    /// those wakers.
    Wake,
}

pub(super) struct Search<'s> {
    sched: &'s MultiThread,
    random: fastrand::Rng,
    staging: Worker<Runnable>,
    spin: Spin,
    is_spinning: bool,
    polls: u32,
    next_checkup: u32,
    /// The count of polls up to which `find_work` has nothing to add to `pop_local`.
    routine_until: u32,
    turns: Turns,
    lifo_run: u32,
    last_netpoll: Nanos,
}

impl<'s> Search<'s> {
    pub(super) fn new(sched: &'s MultiThread) -> Self {
        Self {
            sched,
            random: fastrand::Rng::new(),
            staging: Worker::new_fifo(),
            spin: Spin::new(),
            is_spinning: false,
            polls: 0,
            next_checkup: 0,
            routine_until: 0,
            turns: Turns::default(),
            lifo_run: 0,
            last_netpoll: 0,
        }
    }

    /// Called with a new P. One that comes with Gs was taken from a blocked M, and they may block
    /// too, so the global queue goes first.
    pub(super) fn restart(&mut self, p: &OwnedP, is_spinning: bool) {
        self.is_spinning = is_spinning;
        self.routine_until = self.polls;
        self.turns = Turns::default();
        if p.shared().queued() > 0 {
            self.turns = Turns::starting_at(clock::now());
            self.grant_turns(p);
        }
    }

    /// Called on giving up the P. Tells whether the M was spinning.
    pub(super) fn abandon(&mut self) -> bool {
        std::mem::take(&mut self.is_spinning)
    }

    #[inline]
    pub(super) fn took_from_slot(&self) -> bool {
        self.lifo_run > 0
    }

    /// `None` if the M should give up its P.
    pub(super) fn find_work(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        let work = self.choose(p, woken)?;
        self.polls = self.polls.wrapping_add(1);
        if self.is_spinning || self.spin.is_waiting() {
            self.end_search(p, &work);
        }
        self.routine_until = if self.turns.are_none() { self.next_checkup } else { self.polls };
        Some(work)
    }

    /// What `find_work` would give, if that is a G of the P's own and nothing else is due.
    #[inline]
    pub(super) fn routine_work(&mut self, p: &mut OwnedP) -> Option<Runnable> {
        if self.polls == self.routine_until || p.is_nudged() {
            return None;
        }
        let g = self.pop_local(p)?;
        self.polls = self.polls.wrapping_add(1);
        Some(g)
    }

    fn choose(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<Work> {
        if p.take_nudge() {
            self.checkup(p, woken)?;
            self.even_out(p);
            self.turns.note_time(clock::now());
            self.grant_turns(p);
        } else if self.polls == self.next_checkup {
            // Gs that are owed a turn would lose it at the back of the ring.
            let takes_batch = self.turns.are_none() && p.shared().queued() <= HALF;
            self.checkup(p, woken)?;
            if takes_batch && self.take_injected(p) {
                self.sched.notify();
            }
        }
        if !woken.is_empty() {
            return Some(Work::Wake);
        }
        if !self.turns.are_none()
            && let Some(g) = self.take_turn(p)
        {
            return Some(Work::Poll(g));
        }
        self.pop_local(p).map(Work::Poll).or_else(|| self.look_elsewhere(p, woken))
    }

    /// Serves what a ring that is never empty would starve. `None` if the P is to retire.
    #[cold]
    fn checkup(&mut self, p: &mut OwnedP, woken: &mut Vec<Waker>) -> Option<()> {
        let sched = self.sched;
        self.next_checkup = self.polls.wrapping_add(CHECKUP_INTERVAL);
        if sched.is_surplus(p.shared()) && woken.is_empty() {
            sched.end_grazing(p.shared());
            sched.evacuate(p.shared());
            return None;
        }
        self.spin.review_batch(self.polls);
        if !self.spin.may_graze() {
            sched.end_grazing(p.shared());
        }

        // Few, so that a tree of tiny Gs is walked depth first and stays small.
        self.turns.grant(Queue::Injected, 1);
        self.turns.grant(Queue::Spilled, 1);

        // With an M in the poller, sockets and the other Ps' timers are seen to.
        let stands_in = !sched.idle.has_poller();
        let own = p.shared();
        let other = if stands_in { &sched.ps[self.random.usize(..sched.ps.len())] } else { own };
        let polls_sockets = stands_in && sched.driver.has_sockets();
        if polls_sockets || own.timers.earliest().min(other.timers.earliest()) != NEVER {
            let now = clock::now();
            own.timers.fire(now, woken);
            other.timers.fire(now, woken);
            if polls_sockets && now - self.last_netpoll >= NETPOLL_INTERVAL {
                self.poll_sockets(now, woken);
            }
        }
        Some(())
    }

    /// Owes a turn to each G that is queued now, up to a ring's worth in each queue. That bound binds
    /// only where polls are tiny. Without it a tree of them is walked breadth first, in twice the
    /// time and four times the memory.
    fn grant_turns(&mut self, p: &OwnedP) {
        let global = &self.sched.global;
        self.turns.grant(Queue::Injected, global.injected_len().min(CAPACITY));
        self.turns.grant(Queue::Spilled, global.spilled_len().min(CAPACITY));
        self.turns.grant(Queue::Ring, p.shared().queued() + usize::from(p.shared().has_next()));
    }

    /// Takes half of what some ring has more than this one. A P that never runs dry never steals.
    fn even_out(&mut self, p: &mut OwnedP) {
        let sched = self.sched;
        let other = &sched.ps[self.random.usize(..sched.ps.len())];
        let excess = other.queued().saturating_sub(p.shared().queued() + 1) / 2;
        for g in std::iter::from_fn(|| other.pop()).take(excess) {
            p.push_back(g, &sched.global);
        }
        if excess > 0 {
            // While they were in transit no other M could see these Gs.
            sched.notify();
        }
    }

    #[inline(never)]
    fn take_turn(&mut self, p: &mut OwnedP) -> Option<Runnable> {
        let global = &self.sched.global;
        self.lifo_run = 0;
        loop {
            let queue = self.turns.take()?;
            let g = match queue {
                Queue::Injected => global.pop_injected(),
                Queue::Spilled => global.pop_spilled(),
                Queue::Ring => {
                    if let Some(newest) = p.shared().take_next() {
                        p.push_back(newest, global);
                    }
                    p.shared().pop()
                }
            };
            if g.is_some() {
                return g;
            }
            self.turns.forfeit(queue);
        }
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
        let deadline = self.spin.start_wait(now);
        self.is_spinning |= p.shared().end_grazing();
        if self.spin.end_batch(now, self.polls) && self.sched.global.is_shallow() {
            // One thief is enough for tiny Gs.
            self.try_spin().then_some(())?;
            now = pause_until(now + TINY_PAUSE);
        }
        loop {
            p.shared().timers.fire(now, woken);
            if woken.is_empty() && self.take_global(p) {
                return self.start_batch(p, now);
            }
            // An M that is about to wait in the poller learns the same there.
            if woken.is_empty()
                && self.spin.expects_work()
                && !self.sched.idle.has_poller()
                && !self.should_steal_first()
            {
                self.poll_sockets(now, woken);
            }
            let has_stolen = woken.is_empty() && self.try_spin() && self.steal(p, now, woken);
            if !woken.is_empty() {
                return Some(Work::Wake);
            }
            if has_stolen {
                return self.start_batch(p, now);
            }
            if !self.is_spinning || now >= deadline {
                return None;
            }
            now = pause_until(now + SPIN_GAP);
        }
    }

    /// Gs in another ring have waited longer than any socket. If the OS has descheduled their M,
    /// busy sockets would keep this one from them for a whole time slice.
    fn should_steal_first(&mut self) -> bool {
        let ps = &self.sched.ps;
        let start = self.random.usize(..ps.len());
        ps.iter_from(start).take(2).any(|other| other.queued() > 0) && self.try_spin()
    }

    fn start_batch(&mut self, p: &mut OwnedP, now: Nanos) -> Option<Work> {
        self.spin.start_batch(now, self.polls);
        // While they were in transit no other M could see these Gs. A spinner's last look tells.
        if !self.is_spinning && p.shared().queued() > 1 {
            self.sched.notify();
        }
        p.shared().pop().map(Work::Poll)
    }

    /// Moves some of the global queue to the P's empty ring.
    fn take_global(&mut self, p: &mut OwnedP) -> bool {
        let took_injected = self.take_injected(p);
        let took_spilled = self.sched.global.take_spilled(HALF, |gs| p.extend(gs));
        took_injected || took_spilled
    }

    /// Moves a batch of Gs from outside to the P's ring, which is at most half full.
    fn take_injected(&mut self, p: &mut OwnedP) -> bool {
        let mut taken = false;
        self.sched.global.take_injected(HALF, &self.staging, |g| {
            assert!(p.try_push_back(g).is_ok(), "half the ring is free");
            taken = true;
        });
        taken
    }

    /// Takes half of some ring, and collects the other Ps' due timers on the way.
    fn steal(&mut self, p: &mut OwnedP, now: Nanos, woken: &mut Vec<Waker>) -> bool {
        let start = self.random.usize(..self.sched.ps.len());
        self.sched.ps.iter_from(start).any(|victim| {
            victim.timers.fire(now, woken);
            let tasks = p.steal_from(victim);
            if tasks > 0 && trace::is_on() {
                let thief = self.sched.on_timeline(p.shared().index);
                trace::mark(thief, What::Steal { victim: victim.index, tasks });
            }
            tasks > 0
        })
    }

    fn poll_sockets(&mut self, now: Nanos, woken: &mut Vec<Waker>) {
        self.last_netpoll = now;
        self.sched.driver.poll_sockets(woken);
    }

    /// Whether this M is a spinner, after trying to become one.
    fn try_spin(&mut self) -> bool {
        self.is_spinning = self.is_spinning || self.sched.idle.try_start_spinning();
        self.is_spinning
    }

    #[cold]
    fn end_search(&mut self, p: &mut OwnedP, found: &Work) {
        self.spin.end_wait(matches!(found, Work::Wake));
        match std::mem::take(&mut self.is_spinning) {
            true if self.spin.may_graze() => p.start_grazing(),
            true => self.sched.stop_spinning(),
            false => {}
        }
    }
}
