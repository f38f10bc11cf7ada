//! The one-thread scheduler. It has no Ms and no sysmon: a thread in `block_on` runs the Gs.
//!
//! They run first in, first out, or in an order drawn from a seed. With nothing to steal or
//! retake, the queue is a plain deque that travels with the thread that drives it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;

use super::Sched;
use crate::base::clock::{self, NEVER, Nanos};
use crate::base::sync::thread::{self, Thread};
use crate::base::sync::{AtomicBool, AtomicUsize, Mutex, fence, per_thread};
use crate::base::{random, wake_all};
use crate::g::{Heap, Next, Runnable};
use crate::netpoll::Alarm;
use crate::timer::{Timers, VirtualClock};

/// Polls between turns for the `block_on` future, the timers and the sockets.
const BATCH: usize = 61;

/// A `block_on` in a task runs the others on top of its own stack, which must not overflow.
const DEEPEST: usize = 200;

/// The queue keeps this many places however few are used.
const KEPT_CAPACITY: usize = 4096;

/// How long a seeded runtime in which nothing can happen waits for an outside thread.
pub(crate) const DEADLOCK_PATIENCE: Duration = Duration::from_secs(3);

per_thread! {
    /// The queues that this thread drives, innermost last. It is emptied by `Driver`'s drop.
    static DRIVEN: ManuallyDrop<RefCell<Vec<Driven>>> = ManuallyDrop::new(RefCell::new(Vec::new()));
}

thread_local! {
    static NESTED_RUNS: Cell<u64> = const { Cell::new(0) };
}

struct Driven {
    heap: *const Heap,
    queue: VecDeque<Runnable>,
    /// These wait for the next batch, so that a yield lets everything else have a turn.
    yielded: Vec<Runnable>,
    /// Nested calls of `block_on`.
    depth: usize,
}

pub(super) struct Solo {
    pub(super) clock: Arc<VirtualClock>,
    /// The runtime's own timers, which the virtual clock neither stops nor jumps to.
    pub(super) real_timers: Arc<Timers>,
    is_seeded: bool,
    depot: Mutex<Depot>,
    /// The driver is in the poller, or on its way there.
    is_waiting: AtomicBool,
    /// Whether the depot has a claimant, readable without the lock.
    is_claimed: AtomicBool,
    /// Blocking jobs that have yet to wake their joiner. A paused clock stands still for them.
    jobs: AtomicUsize,
}

struct Depot {
    /// `None` while a thread drives.
    parked: Option<(VecDeque<Runnable>, Option<Rng>)>,
    /// Other threads in `block_on`, which would drive if they could.
    reserves: Vec<Thread>,
    /// The threads that hold a [`Claim`]. While there are any, no other thread takes the queue.
    claimants: Vec<Thread>,
}

impl Depot {
    fn call_reserves(&mut self) {
        self.reserves.drain(..).for_each(|thread| thread.unpark());
    }
}

impl Solo {
    pub(super) fn new(seed: Option<u64>, alarm: &Arc<Alarm>) -> Self {
        let parked = Some((VecDeque::new(), seed.map(Rng::with_seed)));
        Self {
            clock: Arc::default(),
            real_timers: Arc::new(Timers::new(Arc::clone(alarm), None)),
            is_seeded: seed.is_some(),
            depot: Mutex::new(Depot { parked, reserves: Vec::new(), claimants: Vec::new() }),
            is_waiting: AtomicBool::new(false),
            is_claimed: AtomicBool::new(false),
            jobs: AtomicUsize::new(0),
        }
    }

    /// The Gs in the queue, unless another thread has it.
    pub(super) fn queued(&self, sched: &Sched) -> usize {
        let parked = self.depot.lock().parked.as_ref().map(|(queue, _)| queue.len());
        parked
            .or_else(|| with_driven(&sched.heap, |own| own.queue.len() + own.yielded.len()))
            .unwrap_or(0)
    }

    pub(super) fn clear(&self) {
        if let Some((queue, _)) = &mut self.depot.lock().parked {
            *queue = VecDeque::new();
        }
    }
}

fn with_driven<R>(heap: &Heap, action: impl FnOnce(&mut Driven) -> R) -> Option<R> {
    DRIVEN.with(|all| all.borrow_mut().iter_mut().rfind(|one| ptr::eq(one.heap, heap)).map(action))
}

pub(super) fn is_driving() -> bool {
    DRIVEN.with(|all| !all.borrow().is_empty())
}

/// How many calls of `block_on` on this thread are running Gs inside another that drives.
pub(crate) fn nested_runs() -> u64 {
    NESTED_RUNS.get()
}

/// Counts as one of [`nested_runs`] while it lives.
struct NestedRun;

impl NestedRun {
    fn begin() -> Self {
        NESTED_RUNS.set(NESTED_RUNS.get() + 1);
        Self
    }
}

impl Drop for NestedRun {
    fn drop(&mut self) {
        NESTED_RUNS.set(NESTED_RUNS.get() - 1);
    }
}

/// Queues `g` if this thread drives its runtime.
pub(super) fn schedule(g: Runnable) -> Result<(), Runnable> {
    DRIVEN.with(|driven| {
        let mut driven = driven.borrow_mut();
        let Some(Driven { queue, .. }) = driven.iter_mut().rfind(|one| g.belongs_to(one.heap))
        else {
            return Err(g);
        };
        queue.push_back(g);
        Ok(())
    })
}

impl Sched {
    pub(crate) fn is_solo(&self) -> bool {
        self.solo.is_some()
    }

    pub(crate) fn is_seeded(&self) -> bool {
        self.solo.as_ref().is_some_and(|solo| solo.is_seeded)
    }

    pub(crate) fn virtual_clock(&self) -> Option<&VirtualClock> {
        Some(&self.solo.as_ref()?.clock)
    }

    pub(super) fn has_driver(&self) -> bool {
        self.solo.as_ref().is_some_and(|solo| solo.depot.lock().parked.is_none())
    }

    pub(crate) fn is_driven_by_caller(&self) -> bool {
        with_driven(&self.heap, |_| ()).is_some()
    }

    /// Called after anything that a waiting driver has to see.
    pub(crate) fn rouse_driver(&self) {
        // Pairs with the fence in `Driver::wait`.
        fence(SeqCst);
        if let Some(solo) = &self.solo
            && solo.is_waiting.load(Relaxed)
            && solo.is_waiting.swap(false, Relaxed)
        {
            self.netpoll.interrupt();
        }
    }

    pub(crate) fn job_queued(&self) {
        if let Some(solo) = &self.solo {
            solo.jobs.fetch_add(1, Relaxed);
        }
    }

    /// Called once the job's joiner has been woken.
    pub(crate) fn job_ended(&self) {
        if let Some(solo) = &self.solo {
            // Release: a driver that sees no jobs sees that wake, and does not skip time.
            solo.jobs.fetch_sub(1, Release);
            self.rouse_driver();
        }
    }

    /// Asks a driver that has no claim of its own to give way to this thread.
    pub(crate) fn claim(&self) -> Option<Claim<'_>> {
        let solo = self.solo.as_ref()?;
        let mut depot = solo.depot.lock();
        depot.claimants.push(thread::current());
        // Relaxed: a driver sees it through the fence in `rouse_driver`, or through the global
        // queue along with any G that this thread goes on to spawn.
        solo.is_claimed.store(true, Relaxed);
        let has_driver = depot.parked.is_none();
        drop(depot);
        if has_driver {
            self.rouse_driver();
        }
        Some(Claim(solo))
    }

    /// Makes this thread the one that runs the Gs. If another is, or has a claim that this one
    /// lacks, this one is unparked when that one leaves.
    pub(crate) fn try_drive(&self) -> Option<Driver<'_>> {
        let solo = self.solo.as_ref()?;
        let is_inner = is_driving();
        let is_nested = with_driven(&self.heap, |driven| {
            assert!(
                driven.depth < DEEPEST,
                "{DEEPEST} tasks of a current_thread runtime are in block_on at once; await instead"
            );
            driven.depth += 1;
        })
        .is_some();
        let (mut outer_random, mut gives_way) = (None, false);
        if !is_nested {
            let mut depot = solo.depot.lock();
            let me = thread::current();
            gives_way = depot.claimants.iter().all(|claimant| claimant.id() != me.id());
            let may_take = !gives_way || depot.claimants.is_empty();
            let Some((queue, seeded)) = depot.parked.take_if(|_| may_take) else {
                depot.reserves.retain(|other| other.id() != me.id());
                depot.reserves.push(me);
                return None;
            };
            let driven =
                Driven { heap: Arc::as_ptr(&self.heap), queue, yielded: Vec::new(), depth: 0 };
            DRIVEN.with(|all| all.borrow_mut().push(driven));
            outer_random = seeded.map(random::replace);
            self.ps[0].counters.timesheet.start();
        }

        Some(Driver {
            sched: self,
            solo,
            is_nested,
            is_inner,
            gives_way,
            outer_random,
            woken: Vec::new(),
            steps: 0,
        })
    }
}

/// The first right to drive, which a thread has while it is in `Runtime::block_on`.
pub(crate) struct Claim<'s>(&'s Solo);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (mut depot, me) = (self.0.depot.lock(), thread::current().id());
        let own = depot.claimants.iter().position(|claimant| claimant.id() == me);
        depot.claimants.swap_remove(own.expect("a claim ends on the thread that made it"));
        if depot.claimants.is_empty() {
            // Relaxed: the next driver takes the lock first.
            self.0.is_claimed.store(false, Relaxed);
            depot.call_reserves();
        }
    }
}

/// Every task of a seeded runtime waits, and nothing is left that could wake one.
pub(crate) struct Deadlock;

/// The right to run a one-thread runtime's Gs on this thread.
pub(crate) struct Driver<'s> {
    sched: &'s Sched,
    solo: &'s Solo,
    /// An outer `block_on` on this thread has the queue.
    is_nested: bool,
    /// An outer `block_on` on this thread drives this runtime or another.
    is_inner: bool,
    /// It took the queue without a claim.
    gives_way: bool,
    outer_random: Option<Rng>,
    woken: Vec<Waker>,
    steps: usize,
}

impl Driver<'_> {
    /// Whether it is to be dropped, so that a thread with a claim can drive.
    pub(crate) fn must_give_way(&self) -> bool {
        self.gives_way && self.solo.is_claimed.load(Relaxed)
    }

    /// Runs Gs until it is the turn of the `block_on` future, which `is_woken` tells about, or
    /// until it must give way.
    pub(crate) fn run_until(&mut self, is_woken: impl Fn() -> bool) -> Result<(), Deadlock> {
        let _nested = self.is_inner.then(NestedRun::begin);
        loop {
            if self.solo.is_seeded {
                self.serve_events();
                if self.draw(is_woken()) {
                    return Ok(());
                }
            } else {
                self.run_batch();
                self.serve_events();
                if is_woken() {
                    return Ok(());
                }
            }
            if self.must_give_way() {
                return Ok(());
            }
            if self.gather() == 0 && !is_woken() {
                let hooks = self.sched.threads.park_hooks();
                hooks.before.iter().for_each(|hook| hook());
                self.wait(&is_woken)?;
                hooks.after.iter().for_each(|hook| hook());
            }
        }
    }

    fn queue<R>(&self, action: impl FnOnce(&mut VecDeque<Runnable>) -> R) -> R {
        self.driven(|driven| action(&mut driven.queue))
    }

    fn driven<R>(&self, action: impl FnOnce(&mut Driven) -> R) -> R {
        with_driven(&self.sched.heap, action).expect("a driver's thread has the queue")
    }

    /// Moves the Gs that yielded and some from outside to the queue, and gives its length.
    fn gather(&self) -> usize {
        let injected = std::iter::from_fn(|| self.sched.global.pop_injected());
        self.driven(|Driven { queue, yielded, .. }| {
            queue.extend(yielded.drain(..));
            queue.extend(injected.take(BATCH));
            if self.sched.is_closed() {
                queue.clear();
            }
            if queue.capacity() > KEPT_CAPACITY.max(8 * queue.len()) {
                queue.shrink_to(queue.capacity() / 4);
            }
            queue.len()
        })
    }

    fn poll(&self, g: Runnable) -> Next {
        self.sched.ps[0].counters.polls.add(1);
        g.run_traced(Some(self.sched.on_timeline(0)))
    }

    fn run_batch(&mut self) {
        self.gather();

        for _ in 0..BATCH {
            if self.must_give_way() {
                break;
            }
            let Some(g) = self.queue(VecDeque::pop_front) else { break };
            match self.poll(g) {
                Next::Nothing => {}
                Next::Joiner(g) => self.queue(|queue| queue.push_back(g)),
                Next::Itself(g) => self.driven(|driven| driven.yielded.push(g)),
            }
        }
    }

    /// Runs the G that the seed picks, or tells that it has picked the `block_on` future.
    fn draw(&mut self, is_woken: bool) -> bool {
        let candidates = self.gather() + usize::from(is_woken);
        if candidates == 0 || self.must_give_way() {
            return false;
        }
        let pick = random::below(candidates);
        let Some(g) = self.queue(|queue| queue.swap_remove_back(pick)) else { return true };
        if let Next::Itself(g) | Next::Joiner(g) = self.poll(g) {
            self.queue(|queue| queue.push_back(g));
        }
        false
    }

    fn serve_events(&mut self) {
        self.steps += 1;
        if !self.solo.is_seeded || self.steps.is_multiple_of(BATCH) {
            self.sched.poll_sockets(&mut self.woken);
        }
        self.fire_timers();
        wake_all(&mut self.woken);
    }

    fn fire_timers(&mut self) {
        if self.sched.earliest_timer() != NEVER {
            self.sched.fire_timers(self.solo.clock.now(), &mut self.woken);
        }
        if self.solo.real_timers.earliest() != NEVER {
            self.solo.real_timers.fire(clock::now(), &mut self.woken);
        }
    }

    /// Returns once something can run. A paused clock jumps to the next timer to make it so.
    fn wait(&mut self, is_woken: &impl Fn() -> bool) -> Result<(), Deadlock> {
        let (sched, solo) = (self.sched, self.solo);
        if sched.is_closed() {
            // This may be a destructor in shutdown's own walk, waiting for a G further on.
            sched.reap();
        }
        let mut stuck_since = None;
        while self.gather() == 0 && !is_woken() && !self.must_give_way() {
            solo.is_waiting.store(true, Relaxed);
            // Pairs with the fence in `rouse_driver`: this sees its reason, or it sees the flag.
            fence(SeqCst);
            // Acquire: pairs with `job_ended`, so it comes before any look at the work.
            let has_jobs = solo.jobs.load(Acquire) > 0;
            let must_give_way = self.must_give_way();
            let has_work = || must_give_way || is_woken() || !sched.global.is_empty();
            let timer = sched.earliest_timer();
            let may_jump_to = |timer| timer != NEVER && !has_jobs && solo.clock.is_paused();

            if may_jump_to(timer) {
                sched.poll_sockets(&mut self.woken);
                if self.woken.is_empty() && !has_work() {
                    solo.clock.advance(|_| timer);
                }
            } else {
                let is_stuck =
                    solo.is_seeded && timer == NEVER && !has_jobs && !sched.netpoll.has_waiters();
                stuck_since = is_stuck.then(|| stuck_since.unwrap_or_else(clock::now));
                let verdict =
                    stuck_since.map_or(NEVER, |t: Nanos| t + clock::span(DEADLOCK_PATIENCE));
                if clock::now() >= verdict && !has_work() {
                    return Err(Deadlock);
                }
                // Another thread may have armed a timer since, and found the alarm already rung.
                let deadline = || match sched.earliest_timer() {
                    timer if may_jump_to(timer) => 0,
                    timer => {
                        solo.clock.to_real(timer).min(verdict).min(solo.real_timers.earliest())
                    }
                };
                let is_roused = || has_work() || !solo.is_waiting.load(Relaxed);
                sched.ps[0].counters.timesheet.park();
                sched.netpoll.wait(is_roused, deadline, &mut self.woken);
                sched.ps[0].counters.timesheet.start();
            }
            solo.is_waiting.store(false, Relaxed);
            self.fire_timers();
            wake_all(&mut self.woken);
        }
        Ok(())
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        if self.is_nested {
            return self.driven(|driven| driven.depth -= 1);
        }
        self.gather();
        self.sched.ps[0].counters.timesheet.stop();
        let queue = self.queue(mem::take);
        DRIVEN.with(|driven| {
            let mut driven = driven.borrow_mut();
            driven.retain(|one| one.heap != Arc::as_ptr(&self.sched.heap));
            driven.shrink_to_fit();
        });
        let seeded = self.outer_random.take().map(random::replace);
        let mut depot = self.solo.depot.lock();
        depot.parked = Some((queue, seeded));
        depot.call_reserves();
    }
}
