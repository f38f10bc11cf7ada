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
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Instant;

use crate::base::clock::{self, Nanos};
use crate::base::sync::thread::{self, Thread};
use crate::base::sync::{AtomicBool, Mutex, MutexGuard};
use crate::driver::timer::Timer;
use crate::g::{self, Next, Runnable};
use crate::sched::Sched;
use crate::threads::Role;
use crate::threads::children::{CHILDREN_RECHECK, has_children};

/// How long after the OS has refused a thread the pool asks again.
const RETRY_AFTER: Nanos = 10_000_000;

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
    sleepers: Vec<Arc<Sleeper>>,
    threads: usize,
    is_one_on_its_way: bool,
    retry: Option<Timer>,
    closed: bool,
}

struct Retry(Weak<Pool>);

impl Wake for Retry {
    fn wake(self: Arc<Self>) {
        if let Some(pool) = self.0.upgrade() {
            pool.send_thread(pool.state.lock());
        }
    }
}

struct Sleeper {
    thread: Thread,
    /// Release in `call` and Acquire in `sleep`: the thread sees the pool as its caller left it.
    is_called: AtomicBool,
}

impl Sleeper {
    /// The caller has taken it off the list.
    fn call(&self) {
        self.is_called.store(true, Release);
        self.thread.unpark();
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
        self.send_thread(state);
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

    /// Sends a thread to the queue if one is needed and the cap allows.
    fn send_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.queue.is_empty() || state.is_one_on_its_way {
            return;
        }
        if let Some(sleeper) = state.sleepers.pop() {
            state.is_one_on_its_way = true;
            drop(state);
            sleeper.call();
        } else if state.threads < self.max_threads {
            state.is_one_on_its_way = true;
            state.threads += 1;
            drop(state);
            let pool = Arc::clone(self);
            if let Err(cause) = self.sched.threads.spawn(Role::Blocking, move || pool.work()) {
                self.thread_refused(&cause);
            }
        }
    }

    /// With no thread at all the jobs fail. Else they wait, but the running ones may be waiting for
    /// them, so the pool asks again.
    fn thread_refused(self: &Arc<Self>, cause: &io::Error) {
        let mut state = self.state.lock();
        state.threads -= 1;
        if let Some(sleeper) = state.sleepers.pop() {
            drop(state);
            return sleeper.call();
        }
        state.is_one_on_its_way = false;
        if state.threads == 0 {
            let jobs = std::mem::take(&mut state.queue);
            drop(state);
            for (job, _) in jobs {
                job.fail(io::Error::new(cause.kind(), cause.to_string()));
                self.sched.job_ended();
            }
        } else {
            let retry = Waker::from(Arc::new(Retry(Arc::downgrade(self))));
            state.retry = self.sched.arm_real_timer(clock::now() + RETRY_AFTER, retry).ok();
        }
    }

    fn work(self: &Arc<Self>) {
        g::bind_thread_cache(&self.sched.arena);
        let me = Arc::new(Sleeper { thread: thread::current(), is_called: AtomicBool::new(false) });
        let mut was_called = true;
        loop {
            let mut state = self.state.lock();
            if std::mem::take(&mut was_called) {
                state.is_one_on_its_way = false;
            }
            if let Some((job, _)) = state.queue.pop_front() {
                self.send_thread(state);
                match job.run_traced(None) {
                    Next::Nothing => {}
                    Next::Joiner(g) => self.sched.inject(g),
                    Next::Itself(_) => unreachable!("a job is ready at its first poll"),
                }
                self.sched.job_ended();
                continue;
            }
            if state.closed {
                state.threads -= 1;
                return;
            }
            state.queue.shrink_to(self.max_threads);
            state.sleepers.push(Arc::clone(&me));
            drop(state);
            was_called = self.sleep(&me);
            if !was_called {
                return;
            }
        }
    }

    /// Waits to be called; `false` if the thread has retired instead.
    fn sleep(&self, me: &Arc<Sleeper>) -> bool {
        let mut retire_at = Instant::now().checked_add(self.sched.keep_alive);
        while !me.is_called.swap(false, Acquire) {
            match retire_at.map(|at| at.checked_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Some(left)) => thread::park_timeout(left),
                Some(None) if has_children() => thread::park_timeout(CHILDREN_RECHECK),
                Some(None) => {
                    let mut state = self.state.lock();
                    if let Some(place) = state.sleepers.iter().position(|s| Arc::ptr_eq(s, me)) {
                        state.sleepers.remove(place);
                        state.threads -= 1;
                        return false;
                    }
                    // Off the list already, so the call is coming.
                    retire_at = None;
                }
            }
        }
        true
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
        let busy = state.threads - state.sleepers.len() - usize::from(state.is_one_on_its_way);
        let kept = state.queue.len().min(self.max_threads - busy);
        for queued in state.queue.split_off(kept) {
            match queued.1 {
                AtShutdown::Cancel => self.sched.job_ended(),
                AtShutdown::Keep => state.queue.push_back(queued),
            }
        }
        state.sleepers.drain(..).for_each(|sleeper| sleeper.call());
    }
}
