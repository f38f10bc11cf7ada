//! What a thread owes to the child processes that it forks.
//!
//! On Linux a child's parent is the *thread* that forked it, and its parent-death signal comes when
//! that thread ends. Nobody can tell which children care, since a program may ask for the signal
//! after `exec`. So no M or pool thread retires while it has a child. It goes on taking work, and
//! shutdown ends it like any other.
//!
//! A fork sleeps until the program is loaded. If sysmon answered each with a new M, a burst of
//! spawns would leave a thread for each child. So it is slow to retake the P of a forking thread,
//! and counts that thread against the low cap of those that compute.

use std::io;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slab::Slab;

use crate::sys::{PerProcess, ThreadProbe};

/// How often a thread that stays only for its children looks whether they are gone.
pub(crate) const CHILDREN_RECHECK: Duration = Duration::from_secs(1);

thread_local! {
    /// Each of the thread's children has a clone.
    static CHILDREN: Arc<()> = Arc::default();
}

/// The threads that are in [`fork`]. The lock is `std`'s even in a loom model, as it is a static.
static FORKING: PerProcess<Mutex<Slab<ThreadProbe>>> = PerProcess::new();

/// Keeps the thread that forked a child from retiring.
pub(crate) struct ParentThread {
    _child: Option<Arc<()>>,
}

/// Starts a child from the calling thread.
#[cfg_attr(not(unix), expect(dead_code, reason = "a child owes nothing to a thread there"))]
pub(crate) fn fork(command: &mut Command) -> io::Result<(Child, ParentThread)> {
    struct Forking(usize);
    impl Drop for Forking {
        fn drop(&mut self) {
            forking().remove(self.0);
        }
    }
    let _forking = Forking(forking().insert(ThreadProbe::current()));
    let child = CHILDREN.try_with(Arc::clone).ok().filter(|_| cfg!(target_os = "linux"));
    Ok((command.spawn()?, ParentThread { _child: child }))
}

/// Whether the calling thread has a child that has not been reaped.
pub(crate) fn has_children() -> bool {
    CHILDREN.with(|children| Arc::strong_count(children) > 1)
}

pub(crate) fn is_forking(thread: ThreadProbe) -> bool {
    forking().iter().any(|(_, other)| other.to_bits() == thread.to_bits())
}

fn forking() -> MutexGuard<'static, Slab<ThreadProbe>> {
    FORKING.get().lock().unwrap_or_else(PoisonError::into_inner)
}
