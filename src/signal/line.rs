//! One signal's count of arrivals, and who listens to it.
//!
//! The handler itself counts, and a listener compares that count with the last one it saw. So what
//! a listener hears does not depend on when the wakers get their turn.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Waker};

use slab::Slab;

use crate::base::clock::{self, Nanos};
use crate::base::sync::{AtomicU64, Mutex};
use crate::g::{Wait, budget, wait};

/// How long a signal that nobody has heard waits for a listener. It spans the gap between two turns
/// of a `select!` loop, yet an old Ctrl-C cannot cancel whatever the user starts next.
pub(super) const KEPT_FOR: Nanos = 50_000_000;

pub(super) struct Line {
    arrivals: AtomicU64,
    pub(super) last_arrival: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each listener that waits, the count that it has seen.
    listeners: Slab<Option<(u64, Waker)>>,
    /// The highest count that any listener has seen.
    heard: u64,
    /// When a listener was last dropped in the middle of a wait that a signal had ended.
    passed_on: Nanos,
}

impl Line {
    pub(super) fn new() -> Arc<Self> {
        // Reading the clock here also sets its epoch, which a handler must not do.
        let last_arrival = clock::now().into();
        Arc::new(Self { arrivals: 0.into(), last_arrival, state: Mutex::default() })
    }

    /// Counts an arrival. It takes no lock and does not allocate, so a handler may call it.
    pub(super) fn count(&self) {
        self.last_arrival.store(clock::now(), Relaxed);
        // Release: pairs with the Acquire in `listen`, which then reads the time.
        self.arrivals.fetch_add(1, Release);
    }

    /// Takes the wakers of the listeners that have something to hear.
    pub(super) fn take_wakers(&self, woken: &mut Vec<Waker>) {
        let mut state = self.state.lock();
        let arrivals = self.arrivals.load(Acquire);
        for (_, waiting) in &mut state.listeners {
            woken.extend(waiting.take_if(|(seen, _)| *seen != arrivals).map(|(_, waker)| waker));
        }
    }

    pub(super) fn listen(self: &Arc<Self>) -> Listener {
        let mut state = self.state.lock();
        let arrivals = self.arrivals.load(Acquire);
        let kept_since = self.last_arrival.load(Relaxed).max(state.passed_on);
        let is_recent = clock::now().saturating_sub(kept_since) < KEPT_FOR;
        let seen = if is_recent && state.listeners.is_empty() { state.heard } else { arrivals };
        let key = state.listeners.insert(None);
        Listener { line: Arc::clone(self), key, seen, is_waiting: false }
    }
}

pub(super) struct Listener {
    line: Arc<Line>,
    key: usize,
    seen: u64,
    /// Its last poll was pending.
    is_waiting: bool,
}

impl Listener {
    /// Ready if any signal has come since it was last ready.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let polled = budget::charge(cx, |cx| {
            // Declared before the guard: cloning and dropping a waker are user code.
            let mut waiting = Some((self.seen, cx.waker().clone()));
            let mut state = self.line.state.lock();
            // A later arrival is followed by `take_wakers`, which waits for this lock.
            let arrivals = self.line.arrivals.load(Acquire);
            if arrivals == self.seen {
                std::mem::swap(&mut state.listeners[self.key], &mut waiting);
                wait::note(Wait::Signal, None);
                return Poll::Pending;
            }
            (self.seen, state.heard) = (arrivals, arrivals);
            Poll::Ready(())
        });
        self.is_waiting = polled.is_pending();
        polled
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut state = self.line.state.lock();
        // Its task may have run long after the signal, and then taken another branch.
        if self.is_waiting && self.line.arrivals.load(Acquire) != self.seen {
            state.passed_on = clock::now();
        }
        let waiting = state.listeners.remove(self.key);
        drop(state);
        drop(waiting);
    }
}
