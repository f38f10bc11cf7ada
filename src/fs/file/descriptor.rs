//! The open file, which a `File` shares with its calls on the pool.

use std::fs;
use std::io::{self, Seek};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use futures::channel::oneshot;

use super::cursor::Cursor;
use crate::base::sync::Mutex;
use crate::io::pooled;
use crate::sys::nowait::FileTraits;

pub(super) struct Descriptor {
    /// `None` only in `drop`.
    std: Option<fs::File>,
    /// Also whether it has a cursor.
    traits: OnceLock<(FileTraits, bool)>,
    /// A call holds the lock while it blocks, so a task first waits for its calls to end.
    pub(super) cursor: Mutex<Cursor>,
    /// The kernel locks a shared cursor for the whole of a call, and `RWF_NOWAIT` does not cover
    /// that lock. So an inline call could wait behind a clone's slow one.
    pub(super) shares_cursor: AtomicBool,
    syncing: Mutex<()>,
    /// The system's code for a failed sync that no caller has been told of, or zero.
    sync_error: AtomicI32,
    heir: OnceLock<oneshot::Sender<fs::File>>,
}

impl Descriptor {
    pub(super) fn new(std: fs::File) -> Self {
        Self {
            std: Some(std),
            traits: OnceLock::new(),
            cursor: Mutex::default(),
            shares_cursor: AtomicBool::new(false),
            syncing: Mutex::default(),
            sync_error: AtomicI32::new(0),
            heir: OnceLock::new(),
        }
    }

    pub(super) fn std(&self) -> &fs::File {
        self.std.as_ref().expect("it is there until the drop")
    }

    pub(super) fn traits(&self) -> &FileTraits {
        &self.probe().0
    }

    /// Without one, as on a FIFO or a terminal, reads and writes do not wait for each other.
    pub(super) fn has_cursor(&self) -> bool {
        self.probe().1
    }

    /// Asking for the position could wait behind a call, so this comes before the first.
    fn probe(&self) -> &(FileTraits, bool) {
        self.traits.get_or_init(|| {
            let traits = FileTraits::of(self.std());
            let has_cursor = traits.id().is_some() || self.std().stream_position().is_ok();
            (traits, has_cursor)
        })
    }

    /// Whether this thread may make a write or a seek itself, though that could wait.
    pub(super) fn is_quick_here(&self) -> bool {
        pooled::may_block() && self.traits().is_buffered_locally(self.std(), true)
    }

    pub(super) fn undo(&self) -> io::Result<()> {
        self.cursor.lock().undo(self.std())
    }

    /// The kernel reports lost data to one sync only, whose caller may have gone. So every sync
    /// gives that error until [`sync_error_was_heard`](Self::sync_error_was_heard).
    pub(super) fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> io::Result<()> {
        let _one_at_a_time = self.syncing.lock();
        sync(self.std()).inspect_err(|error| {
            self.sync_error.store(error.raw_os_error().unwrap_or(0), Relaxed)
        })?;
        match self.sync_error.load(Relaxed) {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    pub(super) fn sync_error_was_heard(&self) {
        self.sync_error.store(0, Relaxed);
    }

    /// Makes the last owner hand the file over instead of closing it.
    pub(super) fn inherit(&self) -> oneshot::Receiver<fs::File> {
        let (sender, receiver) = oneshot::channel();
        self.heir.set(sender).expect("only the end of a `File` asks for this");
        receiver
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let (Some(heir), Some(std)) = (self.heir.take(), self.std.take()) {
            // If the heir has been cancelled, the file is closed after all.
            let _ = heir.send(std);
        }
    }
}
