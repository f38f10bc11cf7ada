//! A runtime's counters and gauges, read together.

use std::cmp::Reverse;
use std::fmt;
use std::panic::Location;

use crate::blocking::Pool;
use crate::g::{Arena, Histogram};
use crate::sched::Sched;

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

impl Metrics {
    pub(crate) fn of(sched: &Sched, pool: &Pool) -> Self {
        let (counters, gauges, retakes) =
            (sched.counters(), sched.gauges(), sched.records.retakes());
        let mut by_site: Vec<_> =
            retakes.iter().filter_map(|(site, n)| Some(((*site)?, *n))).collect();
        by_site.sort_by_key(|&(site, count)| (Reverse(count), site));
        let (spawned_tasks, recycled_tasks) = sched.arena.spawned_and_recycled();
        let (blocking_threads, blocking_queue_depth) = pool.load();
        Self {
            procs: sched.procs(),
            idle_procs: gauges.idle_procs,
            live_tasks: sched.arena.live(),
            spawned_tasks,
            recycled_tasks,
            global_queue_depth: sched.global_queue_depth(),
            local_queue_depths: gauges.local_queue_depths,
            blocking_queue_depth,
            polls: counters.iter().map(|p| p.polls.get()).sum(),
            steals: counters.iter().map(|p| p.steals.get()).sum(),
            parks: counters.iter().map(|p| p.busy_time.read().parks).sum(),
            retakes: retakes.values().sum(),
            retakes_by_site: by_site,
            threads: sched.threads.count(),
            spinning_threads: gauges.spinning_threads,
            blocked_threads: gauges.blocked_threads,
            blocking_threads,
            timers: sched.driver.count_timers(),
            scheduling_delay: sched.arena.delays(),
        }
    }
}

/// The tasks that have not ended, without blocking jobs.
pub(crate) fn alive_tasks(sched: &Sched) -> usize {
    let adopted = sched.records.adopted_arena();
    let arenas = || std::iter::once(&sched.arena).chain(&adopted);
    let spawned = || arenas().map(|arena| arena.spawned_and_recycled().0).sum::<u64>();
    // Programs wait for zero, and a walk misses a task that spawns another behind it and ends.
    // The count of spawns shows such a spawn, and a second walk finds one that was half done.
    for _ in 0..RECOUNTS {
        let before = spawned();
        let mut walks = (0..2).map(|_| arenas().map(Arena::live_tasks).sum());
        if let Some(alive) = walks.find(|&alive| alive > 0) {
            return alive;
        }
        if spawned() == before {
            break;
        }
    }
    0
}
