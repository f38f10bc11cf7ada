//! Shutdown: cancel every G, let what is in progress finish, and join the threads.
//!
//! The Gs are cancelled on a thread of their own. Destructors are user code: they may block, which
//! must not defeat `shutdown_timeout`, or wait on a timer, which someone else must then fire.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::metrics::Counter;
use super::{Role, Sched, block_in_place};
use crate::base::sync::fence;
use crate::base::{clock, pause, wake_all};
use crate::g::{self, Status};
use crate::timer::VirtualClock;

/// How long timers and sockets go on working for the polls, jobs and destructors in progress.
/// After that their waits fail, or a job that waits for a peer would hold up shutdown for ever.
const GRACE: Duration = Duration::from_secs(1);

/// How often they are served in that time.
const GRACE_TICK: Duration = Duration::from_micros(500);

/// A wait longer than this looks like a hang, so it is explained.
const PATIENCE: Duration = Duration::from_secs(5);

/// How long one G's destructors may hold up the cancelling of the others.
const REAPER_STALL: Duration = Duration::from_millis(10);

/// No reaper is added beyond this many threads: destructors may also be merely slow.
const MOST_THREADS: usize = 2048;

#[derive(Default)]
pub(super) struct Reaping {
    /// Changes whenever a reaper starts on a G.
    begun: Counter,
    is_done: std::sync::atomic::AtomicBool,
    is_grace_over: std::sync::atomic::AtomicBool,
    /// A one-thread runtime was closed from inside its `block_on`, so polls may be in progress.
    is_from_driver: std::sync::atomic::AtomicBool,
}

impl Sched {
    /// Starts the shutdown, and returns at once.
    pub(crate) fn close(self: &Arc<Self>) {
        if self.is_solo() {
            return self.close_solo();
        }
        // sysmon stays while other threads do, so the reaper exists before it can learn of this.
        let (go, wait_for_go) = std::sync::mpsc::channel::<()>();
        let sched = Arc::clone(self);
        let reaper = self.threads.spawn(Role::Reaper, move || {
            let _ = wait_for_go.recv();
            sched.reap();
        });
        self.closed.store(true, Relaxed);
        self.summon(self.idle.close());
        drop(go);
        if reaper.is_err() {
            self.reap();
        }
        g::flush_thread_cache(&self.heap);
    }

    /// With no thread of its own, the runtime's destructors run on the caller's.
    fn close_solo(self: &Arc<Self>) {
        self.closed.store(true, Relaxed);
        self.reap();
        let sched = Arc::clone(self);
        let is_from_driver = self.is_driven_by_caller();
        self.reaping.is_from_driver.store(is_from_driver, Relaxed);
        let needs_grace = is_from_driver || !self.threads.wait_until(0, Duration::ZERO);
        if !needs_grace
            || self.threads.spawn(Role::Sysmon, move || sched.serve_during_grace()).is_err()
        {
            self.threads.close();
            self.close_events();
        }
        g::flush_thread_cache(&self.heap);
    }

    pub(super) fn reap(&self) {
        // Pairs with the fence in `admit`: the walk finds the new G, or its spawner sees `closed`.
        fence(SeqCst);
        self.heap.close();
        self.ps.iter().for_each(|p| p.counters.timesheet.close());
        self.heap.cancel_all(|| self.reaping.begun.add(1));
        self.reaping.is_done.store(true, Relaxed);
        self.global.clear();
        if let Some(solo) = &self.solo {
            solo.clear();
        }
    }

    /// sysmon's last task.
    pub(super) fn serve_during_grace(self: &Arc<Self>) {
        let started = Instant::now();
        let mut woken = Vec::new();
        let mut progress = (self.reaping.begun.get(), started);
        while self.is_still_in_use_after_a_tick() && started.elapsed() < GRACE {
            self.relieve_reaper(&mut progress);
            self.netpoll.poll_now(&mut woken);
            let now = self.virtual_clock().map_or_else(clock::now, VirtualClock::now);
            self.fire_timers(now, &mut woken);
            wake_all(&mut woken);
        }
        self.close_events();
        while !self.reaping.is_done.load(Relaxed) {
            pause(REAPER_STALL);
            self.relieve_reaper(&mut progress);
        }
        self.threads.close();
    }

    fn is_still_in_use_after_a_tick(&self) -> bool {
        if self.reaping.is_from_driver.load(Relaxed) && self.has_driver() {
            pause(GRACE_TICK);
            return true;
        }
        !self.threads.wait_until(1, GRACE_TICK)
    }

    /// A destructor may be waiting for another G to be cancelled, as a scoped task's does. The walk
    /// is safe to repeat, so another thread starts it again.
    fn relieve_reaper(self: &Arc<Self>, (seen, since): &mut (u64, Instant)) {
        let has_stalled = self.reaping.begun.get() == *seen;
        if has_stalled && (since.elapsed() < REAPER_STALL || self.reaping.is_done.load(Relaxed)) {
            return;
        }
        (*seen, *since) = (self.reaping.begun.get(), Instant::now());
        if has_stalled && self.threads.count() < MOST_THREADS {
            let sched = Arc::clone(self);
            // If the OS refuses, the next stall tries again.
            let _ = self.threads.spawn(Role::Reaper, move || sched.reap());
        }
    }

    /// Whether shutdown has reached the point from which I/O fails.
    pub(crate) fn is_grace_over(&self) -> bool {
        self.reaping.is_grace_over.load(Relaxed)
    }

    fn close_events(&self) {
        self.reaping.is_grace_over.store(true, Relaxed);
        let mut woken = Vec::new();
        self.netpoll.close(&mut woken);
        self.ps.iter().for_each(|p| p.timers.close(&mut woken));
        wake_all(&mut woken);
    }

    /// Waits up to `timeout` for a closed runtime's threads, unless called on one of them.
    pub(crate) fn join(&self, timeout: Duration) {
        if timeout.is_zero() || self.threads.include_caller() || self.is_driven_by_caller() {
            return;
        }
        block_in_place(|| {
            let mut ended = self.threads.wait_until(0, timeout.min(PATIENCE));
            if !ended && timeout > PATIENCE {
                self.report_stragglers();
                ended = self.threads.wait_until(0, timeout - PATIENCE);
            }
            if ended {
                self.threads.join_ended();
            }
        });
    }

    fn report_stragglers(&self) {
        let mut running = self.dump();
        running.tasks.retain(|task| matches!(task.status, Status::Running | Status::Syscall));
        let mut report = format!("gpm: shutdown is still waiting after {PATIENCE:?} for ");
        report += &match running.tasks.len() {
            0 => "a thread hook, a callback, a waker or a thread-local's destructor\n".to_owned(),
            _ => format!("these:\n{running}"),
        };
        // A closed stderr must not turn a slow shutdown into a panic.
        let _ = std::io::stderr().write_all(report.as_bytes());
    }
}
