//! The process's queues that hold bytes which have been accepted and not yet written.
//!
//! A runtime's shutdown waits for its own. This serves those who come upon the bytes in another
//! way: a call that reaches the same file by its path, and the end of the process.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use super::Queue;
use crate::base::pause;
use crate::base::sync::Mutex;
use crate::runtime::{self, Handle, context};
use crate::sys::nowait::{self, FileId};
use crate::sys::{self, PerProcess};

/// How long a hasty exit waits while no write ends. A reader that has stopped must not hang it.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// How often an exit looks at the queues.
const EXIT_TICK: Duration = Duration::from_millis(1);

/// The child of a `fork` must not write its parent's bytes again.
static BACKLOG: PerProcess<Backlog> = PerProcess::new();

#[derive(Default)]
struct Backlog {
    queues: Mutex<BTreeMap<Key, (Arc<Queue>, Handle)>>,
    serial: AtomicU64,
    /// The entries that have a file. Whoever has learnt of a write sees it counted.
    files: AtomicUsize,
}

/// The regular file that is written, if it is one, and a serial number.
type Key = (Option<FileId>, u64);

/// Keeps a queue in the backlog.
pub(super) struct Listing(&'static Backlog, Key);

impl Listing {
    pub(super) fn new(queue: &Arc<Queue>, runtime: &Handle, file: Option<FileId>) -> Self {
        static HAS_EXIT_HOOK: AtomicBool = AtomicBool::new(false);
        if !HAS_EXIT_HOOK.swap(true, Relaxed) {
            sys::at_exit(finish_at_exit);
        }
        let backlog = BACKLOG.get();
        let key = (file, backlog.serial.fetch_add(1, Relaxed));
        backlog.queues.lock().insert(key, (Arc::clone(queue), runtime.clone()));
        backlog.files.fetch_add(file.is_some().into(), Relaxed);
        Self(backlog, key)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let Self(backlog, key) = self;
        let _entry = backlog.queues.lock().remove(key);
        backlog.files.fetch_sub(key.0.is_some().into(), Relaxed);
    }
}

/// Whether any regular file may lack bytes that a write has reported.
pub(crate) fn has_files() -> bool {
    BACKLOG.get().files.load(Relaxed) > 0
}

/// Blocks until the file at `path` has the bytes that writes have reported so far.
pub(crate) fn finish_file(path: &Path) {
    let Some(file) = has_files().then(|| nowait::file_at(path)).flatten() else { return };
    let all = BACKLOG.get().queues.lock();
    let its_own = all.range((Some(file), 0)..=(Some(file), u64::MAX));
    let queues: Vec<_> = its_own.map(|(_, (queue, _))| Arc::clone(queue)).collect();
    drop(all);
    queues.iter().for_each(|queue| queue.finish());
}

/// The end of `main` stands in for the drop of the default runtime, and waits as that would. Any
/// other exit is hasty: the program could have waited for its runtime, and has chosen not to.
extern "C" fn finish_at_exit() {
    let is_end_of_main = sys::is_main_thread() && !runtime::is_in_block_on();
    let listed: Vec<_> = BACKLOG.get().queues.lock().values().cloned().collect();
    let mut left = Vec::new();
    for (queue, runtime) in listed {
        let is_hasty = !is_end_of_main || !context::is_on_demand(&runtime);
        left.push((queue.last_binding(), Arc::clone(&queue), is_hasty));
        // The pool may have no thread for it. If the system has none either, only the pool is left.
        let _ = thread::Builder::new().name("gpm-exit".into()).spawn(move || queue.finish());
    }
    let (mut seen, mut since) = (0, Instant::now());
    loop {
        let to_go = |(last, queue, _): &(u64, Arc<Queue>, bool)| last.saturating_sub(queue.done());
        left.retain(|entry @ &(.., is_hasty)| {
            to_go(entry) > 0 && !(is_hasty && since.elapsed() > EXIT_PATIENCE)
        });
        match left.iter().map(to_go).sum() {
            0 => return,
            calls if calls != seen => (seen, since) = (calls, Instant::now()),
            _ => pause(EXIT_TICK),
        }
    }
}
