//! The scheduler: Ps, the Ms that run them, and sysmon, which moves a P when its M is stuck.
//!
//! [`search`] is the policy. The protocols that it rests on are in [`p`] (who owns a P), [`ring`]
//! (stealing) and [`idle`] (sleeping and waking).

mod blockers;
mod children;
mod global;
mod idle;
mod m;
mod metrics;
#[allow(unsafe_code)]
mod p;
mod pace;
mod rhythm;
#[allow(unsafe_code)]
mod ring;
mod search;
mod seat;
mod shutdown;
mod solo;
mod strays;
mod sysmon;
mod table;
mod threads;
mod timesheet;
#[cfg(unix)]
pub(crate) mod watch;

#[cfg(all(test, gpm_loom))]
mod models;
#[cfg(all(test, not(gpm_loom)))]
mod tests;

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

pub use blockers::BlockingReport;
pub(crate) use blockers::BlockingWatch;
pub(crate) use children::{CHILDREN_RECHECK, has_children};
#[cfg(unix)]
pub(crate) use children::{ParentThread, fork};
pub use metrics::{Metrics, worker_index};
pub(crate) use seat::block_in_place;
pub(crate) use solo::{DEADLOCK_PATIENCE, Driver, nested_runs};
pub(crate) use table::MAX_PROCS;
pub(crate) use threads::{Role, ThreadOptions, Threads};
pub use timesheet::Usage;

use crate::base::clock::{NEVER, Nanos};
use crate::base::process::Process;
use crate::base::random;
use crate::base::sync::{AtomicBool, MODEL, fence};
use crate::g::{Heap, Id, Runnable, Schedule};
use crate::netpoll::Netpoll;
use crate::sys;
use crate::timer::{Timer, Timers};
use crate::trace::{self, Proc};
use global::GlobalQueue;
use idle::{Idle, Mail, Mailbox, Summons};
use metrics::Records;
use p::{OwnedP, P};
use shutdown::Reaping;
use solo::Solo;
use strays::Strays;
use table::Table;

pub(crate) struct Sched {
    pub(crate) heap: Arc<Heap>,
    pub(crate) netpoll: Arc<Netpoll>,
    pub(crate) threads: Arc<Threads>,
    /// How long a spare thread stays idle before it retires.
    pub(crate) keep_alive: Duration,
    this: Weak<Self>,
    process: Process,
    ps: Table,
    global: GlobalQueue,
    idle: Idle,
    strays: CachePadded<Strays>,
    records: Records,
    /// Whether an M has looked at the sockets since sysmon's last tick.
    was_polled: CachePadded<AtomicBool>,
    closed: AtomicBool,
    reaping: Reaping,
    solo: Option<Solo>,
}

/// The Ps of a scheduler that has no threads yet.
pub(crate) struct Unstarted(Vec<OwnedP>);

impl Sched {
    pub(crate) fn new(
        procs: usize,
        max_retaken: usize,
        keep_alive: Duration,
    ) -> io::Result<(Arc<Self>, Unstarted)> {
        let sched = Self::without_ps(procs, max_retaken, keep_alive, Netpoll::new()?, None);
        let ps = (0..procs).map(|index| sched.new_p(index)).collect();
        Ok((sched, Unstarted(ps)))
    }

    /// A one-thread scheduler. Its P is never run: it only holds the timers.
    pub(crate) fn solo(
        seed: Option<u64>,
        is_paused: bool,
        keep_alive: Duration,
    ) -> io::Result<(Arc<Self>, Unstarted)> {
        let netpoll = Netpoll::new()?;
        let solo = Solo::new(seed, netpoll.alarm());
        if is_paused {
            solo.clock.set_paused(true);
        }
        let sched = Self::without_ps(1, 0, keep_alive, netpoll, Some(solo));
        sched.new_p(0);
        Ok((sched, Unstarted(Vec::new())))
    }

    fn without_ps(
        procs: usize,
        max_retaken: usize,
        keep_alive: Duration,
        netpoll: Netpoll,
        solo: Option<Solo>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            heap: Heap::new(this.clone()),
            netpoll: Arc::new(netpoll),
            threads: Arc::default(),
            keep_alive,
            this: this.clone(),
            process: Process::current(),
            ps: Table::with_capacity(if solo.is_some() || MODEL { procs + 1 } else { MAX_PROCS }),
            global: GlobalQueue::default(),
            idle: Idle::new(procs),
            strays: CachePadded::new(Strays::new(max_retaken)),
            records: Records::new(),
            was_polled: CachePadded::default(),
            closed: AtomicBool::new(false),
            reaping: Reaping::default(),
            solo,
        })
    }

    fn new_p(&self, index: usize) -> OwnedP {
        let clock = self.solo.as_ref().map(|solo| Arc::clone(&solo.clock));
        let p = OwnedP::new(index, Arc::new(Timers::new(Arc::clone(self.netpoll.alarm()), clock)));
        self.ps.push(p.shared());
        if trace::is_on() {
            trace::declare(self.on_timeline(index));
        }
        p
    }

    #[inline]
    fn on_timeline(&self, index: usize) -> Proc {
        Proc { runtime: self.records.serial, index }
    }

    /// Starts sysmon and an M for each P. After an error the caller still has to `close`.
    pub(crate) fn start(
        self: &Arc<Self>,
        Unstarted(ps): Unstarted,
        watch: Option<BlockingWatch>,
    ) -> io::Result<()> {
        #[cfg(unix)]
        self.threads.keep_until_closed(watch::Watching::begin(self));
        if self.is_solo() {
            return Ok(());
        }
        let sched = Arc::clone(self);
        self.threads
            .spawn(Role::Sysmon, move || {
                sys::precisely(|| sysmon::run(&sched, watch));
                sched.serve_during_grace();
            })
            // It is sysmon that would close them.
            .inspect_err(|_| self.threads.close())?;
        // A P is not idle from here on, however long the OS takes to run its thread.
        self.ps.iter().for_each(|p| p.counters.timesheet.start());
        ps.into_iter().try_for_each(|p| self.start_m(p))
    }

    fn start_m(&self, p: OwnedP) -> io::Result<()> {
        let sched = self.this.upgrade().expect("the caller holds the scheduler");
        // The P travels by mail, so that it is not lost with the closure if the OS refuses.
        let mailbox = Arc::new(Mailbox::default());
        mailbox.put(Mail::Spin(p));
        let its_mailbox = Arc::clone(&mailbox);
        self.threads.spawn(Role::M, move || m::run(&sched, its_mailbox)).inspect_err(|_| {
            if let Some(Mail::Spin(p)) = mailbox.take() {
                self.idle.thread_refused(p);
            }
        })
    }

    pub(crate) fn procs(&self) -> usize {
        self.idle.wanted_ps()
    }

    /// Gives the previous number. A surplus P that is running retires at its next checkup.
    pub(crate) fn set_procs(&self, procs: usize) -> usize {
        let previous = self.idle.resize(procs, |index| self.new_p(index));
        for p in self.ps.iter().skip(procs) {
            p.nudge();
            self.evacuate(p);
        }
        self.notify();
        previous
    }

    fn is_surplus(&self, p: &P) -> bool {
        p.index >= self.procs()
    }

    /// Empties a P's queues into the global one. Ms with work of their own never come to steal.
    fn evacuate(&self, p: &P) {
        let ring = std::iter::from_fn(|| p.pop()).take(ring::CAPACITY);
        p.take_next().into_iter().chain(ring).for_each(|g| self.inject(g));
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Whether it was made before a fork, in the parent. Its tasks and its poller are the parent's.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process.is_ancestor()
    }

    /// Queues a new G. `false` if the runtime is closed, and the caller has to cancel it.
    #[inline]
    pub(crate) fn admit(&self, g: Runnable) -> bool {
        // Each path has a fence, which also pairs with the one in `reap`.
        match seat::push_next(self, g) {
            Ok(false) => fence(SeqCst),
            Ok(true) => self.notify(),
            Err(g) => self.admit_without_p(g),
        }
        if self.is_closed() {
            self.global.clear();
            return false;
        }
        true
    }

    #[inline(never)]
    fn admit_without_p(&self, g: Runnable) {
        match if self.is_solo() { solo::schedule(g) } else { Err(g) } {
            Ok(()) => fence(SeqCst),
            Err(g) => self.inject(g),
        }
    }

    /// Arms a timer on this thread's P. Gives the waker back if the runtime has shut down.
    #[inline]
    pub(crate) fn arm_timer(&self, deadline: Nanos, waker: Waker) -> Result<Timer, Waker> {
        let arm = |timers: &Arc<Timers>, waker| timers.arm(deadline, waker);
        seat::with_timers(self, waker, arm)
            .unwrap_or_else(|waker| arm(&self.ps[random::below(self.ps.len())].timers, waker))
    }

    /// As `arm_timer`, in real time even if the runtime's clock is paused.
    pub(crate) fn arm_real_timer(&self, deadline: Nanos, waker: Waker) -> Result<Timer, Waker> {
        match &self.solo {
            Some(solo) => solo.real_timers.arm(deadline, waker),
            None => self.arm_timer(deadline, waker),
        }
    }

    /// Queues a G from a thread that has no P.
    pub(crate) fn inject(&self, g: Runnable) {
        self.global.inject(g);
        if self.is_solo() { self.rouse_driver() } else { self.notify() }
    }

    /// Called after pushing a G where any M could take it.
    #[inline]
    fn notify(&self) {
        self.summon(self.idle.notify());
    }

    #[inline]
    fn summon(&self, summons: Summons) {
        if !matches!(summons, Summons::Nothing) {
            self.deliver(summons);
        }
    }

    #[cold]
    fn deliver(&self, summons: Summons) {
        match summons {
            Summons::Nothing => {}
            Summons::InterruptPoller => self.netpoll.interrupt(),
            // After a refusal sysmon tries again.
            Summons::NewThread(p) => drop(self.start_m(p)),
        }
    }

    fn stop_spinning(&self) {
        self.summon(self.idle.stop_spinning(|| self.has_work()));
    }

    fn end_grazing(&self, p: &P) {
        if p.end_grazing() {
            self.stop_spinning();
        }
    }

    /// Frees a P whose M is blocked.
    fn hand_off(&self, p: OwnedP) {
        if trace::is_on() {
            trace::hand_off(self.on_timeline(p.shared().index));
        }
        self.end_grazing(p.shared());
        // Nobody looks in an idle P's slot.
        if let Some(g) = p.shared().take_next() {
            self.global.inject(g);
        }
        let shared = &self.ps[p.shared().index];
        self.summon(self.idle.hand_off(p, || self.has_work()));
        // Checked last: `set_procs` empties a P that it finds idle, and this one if it came first.
        if self.is_surplus(shared) {
            self.evacuate(shared);
        }
    }

    /// Whether there is a G that a spinner could take.
    fn has_work(&self) -> bool {
        !self.global.is_empty() || self.ps.iter().any(|p| p.queued() > 0)
    }

    fn earliest_timer(&self) -> Nanos {
        self.ps.iter().map(|p| p.timers.earliest()).min().unwrap_or(NEVER)
    }

    fn fire_timers(&self, now: Nanos, woken: &mut Vec<Waker>) {
        self.ps.iter().for_each(|p| p.timers.fire(now, woken));
    }

    fn poll_sockets(&self, woken: &mut Vec<Waker>) {
        if self.netpoll.has_sources() {
            self.netpoll.poll_now(woken);
            if !self.was_polled.load(Relaxed) {
                self.was_polled.store(true, Relaxed);
            }
        }
    }
}

/// Whether other tasks would have to wait if this thread blocked.
pub(crate) fn blocking_stalls_tasks() -> bool {
    solo::is_driving() || seat::would_keep_p()
}

impl Schedule for Sched {
    fn schedule_here(g: Runnable) -> Result<(), Runnable> {
        seat::schedule(g).or_else(solo::schedule)
    }

    fn schedule(&self, g: Runnable) {
        self.inject(g);
    }

    fn is_in_syscall(&self, id: Id) -> bool {
        self.strays.is_in_syscall(id)
    }
}
