//! The pool of threads for calls that are known to block.
//!
//! Every queued job must get a thread of its own soon, since it may be what the running ones wait
//! for. Waking a thread for each job would do that, at several microseconds a job. Instead one
//! thread at a time is *on its way* to the queue. When it takes a job and others remain, it calls
//! the next. Short jobs are thus run in batches by one thread, and long ones still fan out.

#[cfg(all(test, gpm_loom))]
mod models;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Instant;

use crate::base::sync::{Mutex, MutexGuard};
use crate::base::{Parker, clock};
use crate::driver::timer::Timer;
use crate::g::{self, Next, Runnable};
use crate::sched::Sched;
use crate::threads::Role;
use crate::threads::bound::{JobThreads, STALL};
use crate::threads::children::{CHILDREN_RECHECK, has_children};

pub(crate) struct Pool {
    sched: Sched,
    max_threads: usize,
    state: Mutex<State>,
}

/// What becomes of a job that waits at the cap when the pool closes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtShutdown {
    Cancel,
    /// It has bytes to write that were reported as written.
    Keep,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Runnable, AtShutdown)>,
    /// The latest is called first, so that the others stay idle long enough to retire.
    /// One that wakes and is still on this list has timed out.
    sleepers: Vec<Arc<Parker>>,
    threads: usize,
    is_one_on_its_way: bool,
    taken: u64,
    retry: Option<Timer>,
    closed: bool,
}

struct Retry {
    pool: Weak<Pool>,
    /// The pool's count of jobs taken when this was armed.
    taken: u64,
}

impl Wake for Retry {
    fn wake(self: Arc<Self>) {
        if let Some(pool) = self.pool.upgrade() {
            let mut state = pool.state.lock();
            state.retry = None;
            let passes_bound = state.taken == self.taken && !pool.sched.bound.is_strict();
            pool.send_thread(state, passes_bound);
        }
    }
}

impl JobThreads for Pool {
    fn take_over_thread(self: Arc<Self>) {
        self.send_thread(self.state.lock(), true);
    }

    fn trim_to(&self, threads: usize) {
        let state = self.state.lock();
        if state.threads > threads
            && let Some(sleeper) = state.sleepers.first()
        {
            sleeper.unpark();
        }
    }
}

impl State {
    /// The one on its way counts.
    fn busy_threads(&self) -> usize {
        self.threads - self.sleepers.len()
    }
}

impl Pool {
    pub(crate) fn new(sched: Sched, max_threads: usize) -> Arc<Self> {
        Arc::new(Self { sched, max_threads, state: Mutex::default() })
    }

    /// Queues a new job. `false` if the pool is closed, and the caller has to cancel it.
    pub(crate) fn admit(self: &Arc<Self>, job: Runnable, at_shutdown: AtShutdown) -> bool {
        let mut state = self.state.lock();
        if state.closed && !self.serves_destructor() {
            return false;
        }
        self.sched.job_queued();
        state.queue.push_back((job, at_shutdown));
        self.send_thread(state, false);
        true
    }

    /// Whether a job from this thread would be admitted now.
    pub(crate) fn is_open(&self) -> bool {
        !self.sched.is_closed() || self.serves_destructor()
    }

    /// The destructors that shutdown runs may still flush a file, or clean up in a job. Nobody else
    /// gets in, or a job that starts jobs could hold up the shutdown for ever.
    fn serves_destructor(&self) -> bool {
        g::is_cancelling() && self.sched.threads.is_open()
    }

    /// Sends a thread to the queue if one is needed, and the cap and the runtime's bound allow.
    fn send_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>, passes_bound: bool) {
        let busy = state.busy_threads();
        if state.queue.is_empty() || state.is_one_on_its_way || busy == self.max_threads {
            return;
        }
        // A thread that is there anyway is kept from a job only for a P's sake.
        let bound = &self.sched.bound;
        let is_free = !state.sleepers.is_empty() && !bound.is_p_waiting();
        if !(passes_bound || is_free || state.closed || bound.admits_job(busy)) {
            return self.retry_later(state);
        }
        state.is_one_on_its_way = true;
        bound.note_jobs(busy + 1);
        if let Some(sleeper) = state.sleepers.pop() {
            drop(state);
            sleeper.unpark();
        } else {
            state.threads += 1;
            let (pool, threads) = (Arc::clone(self), state.threads);
            drop(state);
            self.sched.make_room_for(threads);
            if let Err(cause) = self.sched.threads.spawn(Role::Blocking, move || pool.work()) {
                self.thread_refused(&cause);
            }
        }
    }

    /// The running jobs, or the tasks in `block_in_place`, may be waiting for those in the queue.
    fn retry_later(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.retry.is_none() {
            let retry = Arc::new(Retry { pool: Arc::downgrade(self), taken: state.taken });
            state.retry = self.sched.arm_real_timer(clock::now() + STALL, retry.into()).ok();
        }
    }

    /// With no thread at all the jobs fail. Else they wait.
    fn thread_refused(self: &Arc<Self>, cause: &io::Error) {
        let mut state = self.state.lock();
        state.threads -= 1;
        if let Some(sleeper) = state.sleepers.pop() {
            drop(state);
            sleeper.unpark();
            return;
        }
        state.is_one_on_its_way = false;
        self.sched.bound.note_jobs(state.busy_threads());
        if state.threads > 0 {
            return self.retry_later(state);
        }
        let jobs = std::mem::take(&mut state.queue);
        drop(state);
        for (job, _) in jobs {
            job.fail(io::Error::new(cause.kind(), cause.to_string()));
            self.sched.job_ended();
        }
    }

    fn work(self: &Arc<Self>) {
        g::bind_thread_cache(&self.sched.arena);
        let (me, bound) = (Arc::new(Parker::default()), &self.sched.bound);
        let mut state = self.state.lock();
        let mut was_called = true;
        loop {
            let gives_way = if std::mem::take(&mut was_called) {
                state.is_one_on_its_way = false;
                false
            } else {
                bound.is_p_waiting() && !state.closed && !bound.admits_job(state.busy_threads() - 1)
            };
            if !gives_way && let Some((job, _)) = state.queue.pop_front() {
                state.taken += 1;
                self.send_thread(state, false);
                match job.run_traced(None) {
                    Next::Nothing => {}
                    Next::Joiner(g) => self.sched.inject(g),
                    Next::Itself(_) => unreachable!("a job is ready at its first poll"),
                }
                self.sched.job_ended();
                state = self.state.lock();
                continue;
            }
            if state.closed {
                state.threads -= 1;
                return;
            }
            state.sleepers.push(Arc::clone(&me));
            bound.note_jobs(state.busy_threads());
            if state.queue.is_empty() {
                state.queue.shrink_to(self.max_threads);
                drop(state);
            } else {
                self.retry_later(state);
            }
            let Some(called) = self.sleep(&me) else { return };
            (state, was_called) = (called, true);
        }
    }

    /// Waits to be called; `None` if the thread has retired instead.
    fn sleep(&self, me: &Arc<Parker>) -> Option<MutexGuard<'_, State>> {
        let mut patience = self.sched.keep_alive;
        loop {
            let was_woken = me.park(Instant::now().checked_add(patience));
            let mut state = self.state.lock();
            let Some(place) = state.sleepers.iter().position(|other| Arc::ptr_eq(other, me)) else {
                if was_woken {
                    return Some(state);
                }
                // The call is coming, and would otherwise time out the next sleep.
                drop(state);
                me.park(None);
                return Some(self.state.lock());
            };
            if !has_children() {
                state.sleepers.remove(place);
                state.threads -= 1;
                return None;
            }
            patience = CHILDREN_RECHECK;
        }
    }

    /// The threads, and the jobs that wait for one.
    pub(crate) fn load(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.threads, state.queue.len())
    }

    /// Takes no more jobs, except from destructors. Most that wait at the cap are left for the
    /// scheduler's shutdown to cancel. The others still run: whether a thread has reached them yet
    /// is mere chance.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.closed, true) {
            return;
        }
        let busy = state.busy_threads() - usize::from(state.is_one_on_its_way);
        let kept = state.queue.len().min(self.max_threads - busy);
        for queued in state.queue.split_off(kept) {
            match queued.1 {
                AtShutdown::Cancel => self.sched.job_ended(),
                AtShutdown::Keep => state.queue.push_back(queued),
            }
        }
        state.sleepers.drain(..).for_each(|sleeper| _ = sleeper.unpark());
    }
}
