//! What the scheduler tells of itself: counters, gauges and dumps. None of it stops a P.

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use super::Sched;
use super::timesheet::{Timesheet, Usage};
use crate::base::sync::Mutex;
use crate::g::{Dump, Heap, Histogram, Site, Status};

/// How often a count of zero tasks is checked while spawns go on. It is bounded, since those spawns
/// may all be of blocking jobs.
const RECOUNTS: usize = 16;

/// A runtime's figures at about one moment, from
/// [`Handle::metrics`](crate::runtime::Handle::metrics). The `u64`s count from its start.
///
/// Printed, it is the line of `GPM_DEBUG=schedtrace`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metrics {
    /// The number of Ps.
    pub procs: usize,
    /// Ps that no thread is running.
    pub idle_procs: usize,
    /// Tasks and blocking jobs that have not ended. Those of a `LocalSet` are not counted here.
    pub live_tasks: usize,
    /// Tasks and blocking jobs spawned.
    pub spawned_tasks: u64,
    /// Those of them that got a cell which another had used before.
    pub recycled_tasks: u64,
    /// Tasks in the global queue.
    pub global_queue_depth: usize,
    /// Tasks queued on each P.
    pub local_queue_depths: Vec<usize>,
    /// Blocking jobs that wait for a thread.
    pub blocking_queue_depth: usize,
    /// Polls of tasks.
    pub polls: u64,
    /// Tasks that one P took from another.
    pub steals: u64,
    /// Times that a P went idle.
    pub parks: u64,
    /// Times that sysmon took a P from a task that blocked.
    pub retakes: u64,
    /// The same for each spawn site, the worst first.
    pub retakes_by_site: Vec<(&'static Location<'static>, u64)>,
    /// The runtime's threads, of every kind.
    pub threads: usize,
    /// Those that are looking for a task.
    pub spinning_threads: usize,
    /// Those that are in a poll without a P: retaken, or in `block_in_place`.
    pub blocked_threads: usize,
    /// Those of the blocking pool.
    pub blocking_threads: usize,
    /// Timers that are armed.
    pub timers: usize,
    /// The time from becoming runnable to being polled, for one time in 127.
    pub scheduling_delay: Histogram,
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let depths: Vec<_> = self.local_queue_depths.iter().map(usize::to_string).collect();
        write!(
            f,
            "procs={} idleprocs={} threads={} spinningthreads={} blockedthreads={} tasks={} \
             timers={} polls={} steals={} retakes={} runqueue={} [{}]",
            self.procs,
            self.idle_procs,
            self.threads,
            self.spinning_threads,
            self.blocked_threads,
            self.live_tasks,
            self.timers,
            self.polls,
            self.steals,
            self.retakes,
            self.global_queue_depth,
            depths.join(" ")
        )
    }
}

/// A count with one writer at a time, which therefore needs no atomic addition.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(super) fn add(&self, count: usize) {
        self.0.store(self.get() + count as u64, Relaxed);
    }

    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Written by the P's owner.
#[derive(Default)]
pub(super) struct Counters {
    pub(super) polls: Counter,
    pub(super) steals: Counter,
    pub(super) timesheet: Timesheet,
}

/// What is kept only to be looked at.
pub(super) struct Records {
    /// How many runtimes the process made before this one.
    pub(super) serial: usize,
    /// `None` stands for a waker that blocked.
    retakes: Mutex<HashMap<Option<Site>, u64>>,
    local_heaps: Mutex<Vec<Weak<Heap>>>,
    /// The one whose tasks count as the runtime's own.
    adopted_heap: Mutex<Weak<Heap>>,
}

impl Records {
    pub(super) fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let serial = MADE.fetch_add(1, Relaxed);
        Self {
            serial,
            retakes: Mutex::default(),
            local_heaps: Mutex::default(),
            adopted_heap: Mutex::default(),
        }
    }

    pub(super) fn count_retake(&self, site: Option<Site>) {
        *self.retakes.lock().entry(site).or_default() += 1;
    }
}

/// The index of the P that runs the caller; `None` in a blocking job, in `block_in_place`, or in
/// the `block_on` future of a runtime that has threads of its own.
///
/// It can change at any `.await`. It is no lock: a task whose P was retaken keeps the index.
pub fn worker_index() -> Option<usize> {
    super::seat::p_index().or_else(|| super::solo::is_driving().then_some(0))
}

impl Sched {
    /// The pool's figures are left at zero.
    pub(crate) fn metrics(&self) -> Metrics {
        let total = |counter: fn(&Counters) -> &Counter| {
            self.ps.iter().map(|p| counter(&p.counters).get()).sum()
        };
        let retakes = self.records.retakes.lock().clone();
        let mut by_site: Vec<_> =
            retakes.iter().filter_map(|(site, n)| Some(((*site)?, *n))).collect();
        by_site.sort_by_key(|&(site, count)| (std::cmp::Reverse(count), site));
        let depths =
            self.ps.iter().take(self.procs()).map(|p| p.queued() + usize::from(p.has_next()));
        let (spawned_tasks, recycled_tasks) = self.heap.spawned_and_recycled();
        Metrics {
            procs: self.procs(),
            idle_procs: self.idle.idle_ps(),
            live_tasks: self.heap.live(),
            spawned_tasks,
            recycled_tasks,
            global_queue_depth: self.global.len(),
            local_queue_depths: self
                .solo
                .as_ref()
                .map_or_else(|| depths.collect(), |solo| vec![solo.queued(self)]),
            blocking_queue_depth: 0,
            polls: total(|counters| &counters.polls),
            steals: total(|counters| &counters.steals),
            parks: self.ps.iter().map(|p| p.counters.timesheet.read().parks).sum(),
            retakes: retakes.values().sum(),
            retakes_by_site: by_site,
            threads: self.threads.count(),
            spinning_threads: if self.is_solo() { 0 } else { self.idle.spinning() },
            blocked_threads: self.strays.count(),
            blocking_threads: 0,
            timers: self.ps.iter().map(|p| p.timers.count()).sum(),
            scheduling_delay: self.heap.delays(),
        }
    }

    /// Makes `alive_tasks` count the tasks of a `LocalSet` too.
    pub(crate) fn adopt(&self, heap: &Arc<Heap>) {
        *self.records.adopted_heap.lock() = Arc::downgrade(heap);
    }

    /// The tasks that have not ended, without blocking jobs.
    pub(crate) fn alive_tasks(&self) -> usize {
        let adopted = self.records.adopted_heap.lock().upgrade();
        let heaps = || std::iter::once(&self.heap).chain(&adopted);
        let spawned = || heaps().map(|heap| heap.spawned_and_recycled().0).sum::<u64>();
        // Programs wait for zero, and a walk misses a task that spawns another behind it and ends.
        // The tally shows such a spawn, and a second walk finds one that was half done.
        for _ in 0..RECOUNTS {
            let before = spawned();
            let mut walks = (0..2).map(|_| heaps().map(Heap::live_tasks).sum());
            if let Some(alive) = walks.find(|&alive| alive > 0) {
                return alive;
            }
            if spawned() == before {
                break;
            }
        }
        0
    }

    pub(crate) fn usage(&self, index: usize) -> Option<Usage> {
        self.ps.iter().take(self.procs()).nth(index).map(|p| p.counters.timesheet.read())
    }

    /// Makes dumps show the tasks of a `LocalSet` too.
    pub(crate) fn include_in_dumps(&self, heap: &Arc<Heap>) {
        let mut heaps = self.records.local_heaps.lock();
        heaps.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(heap));
        heaps.push(Arc::downgrade(heap));
    }

    pub(crate) fn dump(&self) -> Dump {
        let mut heaps = vec![Arc::clone(&self.heap)];
        heaps.extend(self.records.local_heaps.lock().iter().filter_map(Weak::upgrade));
        let mut dump = Dump::of(&heaps);
        for task in dump.tasks.iter_mut().filter(|task| task.status == Status::Running) {
            if self.strays.is_in_syscall(task.id()) {
                task.status = Status::Syscall;
            }
        }
        dump
    }
}
