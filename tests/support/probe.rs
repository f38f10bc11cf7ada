//! Small shared values through which a test steers and watches its tasks.

use super::{DEADLINE, wait_until};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

/// A shared count.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Adds one, and returns the new count.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// Blocks the thread until the count is at least `count`.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        wait_until(&format!("the count is {count}"), || self.get() >= count);
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> Counted {
        Counted(self.clone())
    }
}

pub struct Counted(Counter);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.bump();
    }
}

impl std::fmt::Debug for Counted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Counted")
    }
}

/// Holds threads, asleep or computing, until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    open: AtomicBool,
    lock: Mutex<()>,
    opened: Condvar,
    arrivals: Counter,
}

impl Gate {
    pub fn open(&self) {
        let _lock = self.0.lock.lock().unwrap();
        self.0.open.store(true, SeqCst);
        self.0.opened.notify_all();
    }

    pub fn is_open(&self) -> bool {
        self.0.open.load(SeqCst)
    }

    /// How many calls of `sleep` and `spin` have begun.
    pub fn arrivals(&self) -> &Counter {
        &self.0.arrivals
    }

    /// Sleeps in the kernel until the gate opens.
    #[track_caller]
    pub fn sleep(&self) {
        let GateState { lock, opened, .. } = &*self.0;
        self.0.arrivals.bump();
        drop(opened.wait_timeout_while(lock.lock().unwrap(), DEADLINE, |()| !self.is_open()));
        assert!(self.is_open(), "the gate never opened");
    }

    /// Computes until the gate opens.
    #[track_caller]
    pub fn spin(&self) {
        let start = Instant::now();
        self.0.arrivals.bump();
        while !self.is_open() {
            assert!(start.elapsed() < DEADLINE, "the gate never opened");
        }
    }
}

/// A blocking job that sleeps until `gate` opens.
pub fn sleep_at(gate: &Gate) -> impl FnOnce() + Send + use<> {
    let gate = gate.clone();
    move || gate.sleep()
}

/// Calls a closure when dropped.
pub struct OnDrop<F: FnOnce()>(Option<F>);

pub fn on_drop<F: FnOnce()>(f: F) -> OnDrop<F> {
    OnDrop(Some(f))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}
