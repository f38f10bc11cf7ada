//! Starting and stopping a timeline, and the thread that writes it.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, mem, process};

use super::output::{self, Output, TraceSummary};
use super::recording::{Recording, lock};
use crate::sys::{self, PerProcess};

/// The most that a killed process loses.
const FLUSH_INTERVAL: Duration = Duration::from_millis(25);

/// About a million polls, and a size that a browser still opens.
const DEFAULT_LIMIT: u64 = 256 << 20;

const LEAST_LIMIT: u64 = 4096;

/// The child of a fork starts with none, or it would write into its parent's file.
static SESSION: PerProcess<Mutex<Option<Session>>> = PerProcess::new();

/// The tracer of `GPM_TRACE`, and the path that it was asked for.
static UNTIL_EXIT: PerProcess<Mutex<Option<(PathBuf, Tracer)>>> = PerProcess::new();

/// The process that has asked to finish its timeline at exit. A forked copy must not.
static EXIT_HOOK_OWNER: AtomicU32 = AtomicU32::new(0);

struct Session {
    path: PathBuf,
    output: Output,
    error: Option<io::Error>,
}

impl Session {
    /// Trouble is reported at once, since a server may never call `stop`.
    fn flush(&mut self) {
        let was_full = self.output.is_full();
        let flushed = self.output.flush();
        if self.output.is_full() {
            Recording::stop_noting();
        }
        if let Err(cause) = flushed {
            let error = cannot_write(&self.path, &cause);
            warn(format_args!("{error}; the timeline ends here"));
            self.error = Some(error);
        } else if self.output.is_full() && !was_full {
            warn(format_args!("the timeline {:?} is full, and ends here", self.path));
        }
    }
}

/// Records a timeline that [Perfetto](https://ui.perfetto.dev) opens, until it is stopped or dropped.
/// `GPM_TRACE=out.json` does the same for a whole run.
///
/// It has a track for each P, a slice for each poll, an arrow to it from whoever woke or spawned
/// the task, and marks for steals and retakes. What a thread does without a P, which includes a
/// poll whose P was retaken, is on a track of that thread's. A process records one timeline at a
/// time, and all its runtimes are in it.
///
/// The file is brought up to date 40 times a second and at exit, so a process that is killed leaves
/// a usable one. At most about 20 MB of events wait in memory. Those that don't fit there are dropped
/// and counted. So are those that wait when the file is full, after which recording stops.
///
/// ```
/// # let path = std::env::temp_dir().join(format!("gpm-doc-{}.json", std::process::id()));
/// let tracer = gpm::inspect::Tracer::start(&path)?;
/// gpm::block_on(gpm::spawn(async { 6 * 7 }))?;
/// let summary = tracer.stop()?;
/// assert!(summary.events > 0 && summary.dropped_events == 0);
/// # std::fs::remove_file(path)?;
/// # std::io::Result::Ok(())
/// ```
#[must_use = "the recording stops when the tracer is dropped"]
pub struct Tracer {
    recording: Arc<Recording>,
    /// Dropping the sender ends the thread.
    writer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Tracer {
    /// Starts recording to `path`, which is replaced, and grows to at most 256 MiB.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or is not seekable, or another process records to it.
    /// `ResourceBusy` if this process is recording already.
    pub fn start(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::start_with_limit(path, DEFAULT_LIMIT)
    }

    /// As [`start`](Self::start), for a file of at most `max_bytes`, which must be at least 4,096.
    pub fn start_with_limit(path: impl AsRef<Path>, max_bytes: u64) -> io::Result<Self> {
        let path = path.as_ref();
        if max_bytes < LEAST_LIMIT {
            let message = format!("a limit of {max_bytes} bytes: must be at least {LEAST_LIMIT}");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let mut session = lock(SESSION.get());
        if let Some(Session { path, .. }) = &*session {
            let message = format!("this process already records a timeline, to {path:?}");
            return Err(io::Error::new(ErrorKind::ResourceBusy, message));
        }
        let file = output::create(path).map_err(|cause| cannot_write(path, &cause))?;
        let (stop, stopped) = mpsc::channel();
        let writer = thread::Builder::new().name("gpm-trace".into());
        let thread = sys::spawn_with_signals_blocked(writer, move || {
            while stopped.recv_timeout(FLUSH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                flush();
            }
        })?;
        if EXIT_HOOK_OWNER.swap(process::id(), Relaxed) == 0 {
            sys::at_exit(finish_at_exit);
        }
        let recording = Recording::begin();
        let output = Output::new(file, max_bytes, Arc::clone(&recording));
        *session = Some(Session { path: path.to_owned(), output, error: None });
        Ok(Self { recording, writer: Some((stop, thread)) })
    }

    /// The events that have been dropped, as of the last write.
    pub fn dropped_events(&self) -> u64 {
        self.recording.dropped()
    }

    /// Writes the rest, and closes the file. It blocks meanwhile.
    ///
    /// # Errors
    ///
    /// The first write that failed, which was also reported on stderr when it did.
    pub fn stop(mut self) -> io::Result<TraceSummary> {
        self.finish().unwrap_or_else(|| Err(io::Error::other("the process is exiting")))
    }

    fn finish(&mut self) -> Option<io::Result<TraceSummary>> {
        let (stop, thread) = self.writer.take()?;
        if self.recording.is_inherited() {
            mem::forget((stop, thread));
            return Some(Err(io::Error::other("the timeline is that of the parent process")));
        }
        drop(stop);
        // It runs no user code.
        let _ = thread.join();
        let mut current = lock(SESSION.get());
        let mut session = current.take()?;
        session.flush();
        self.recording.end();
        let summary = session.output.summary();
        Some(session.error.map_or(Ok(summary), Err))
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        // An error is on stderr already.
        let _ = self.finish();
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("dropped_events", &self.dropped_events()).finish()
    }
}

/// Brings the file up to date, if there is one.
pub(crate) fn flush() {
    lock(SESSION.get()).iter_mut().for_each(Session::flush);
}

/// Records for the rest of the process's life, so that a later runtime adds to the same file.
pub(crate) fn record_until_exit(path: &Path) -> io::Result<()> {
    let mut current = lock(UNTIL_EXIT.get());
    if current.as_ref().is_some_and(|(own, _)| own == path) {
        return Ok(());
    }
    *current = None;
    let tracer = Tracer::start(path).or_else(|error| {
        // A child inherits the variable, and has to start all the same.
        if error.kind() != ErrorKind::WouldBlock {
            return Err(error);
        }
        let other = path.with_extension(format!("{}.json", process::id()));
        warn(format_args!("{error}; this one records to {other:?}"));
        Tracer::start(other)
    })?;
    *current = Some((path.to_owned(), tracer));
    Ok(())
}

/// Taking the session also keeps the exit from cutting a write short.
extern "C" fn finish_at_exit() {
    if EXIT_HOOK_OWNER.load(Relaxed) == process::id() {
        lock(SESSION.get()).take().iter_mut().for_each(Session::flush);
    }
}

fn cannot_write(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot write a timeline to {path:?}: {cause}"))
}

fn warn(message: fmt::Arguments<'_>) {
    // A closed stderr must not become a panic.
    let _ = io::stderr().write_all(format!("gpm: {message}\n").as_bytes());
}
