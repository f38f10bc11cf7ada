//! The open file, which a `File` shares with its jobs.

use std::fs;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use futures::channel::oneshot;

use crate::sys::nowait::NoWait;

pub(super) struct Descriptor {
    /// `None` only in `drop`.
    std: Option<fs::File>,
    pub(super) nowait: NoWait,
    /// The kernel locks a shared cursor for the whole of a call, and `RWF_NOWAIT` does not cover
    /// that lock. So an inline call could wait behind a clone's slow one.
    pub(super) shares_cursor: AtomicBool,
    heir: OnceLock<oneshot::Sender<fs::File>>,
}

impl Descriptor {
    pub(super) fn new(std: fs::File) -> Self {
        Self {
            std: Some(std),
            nowait: NoWait::default(),
            shares_cursor: AtomicBool::new(false),
            heir: OnceLock::new(),
        }
    }

    pub(super) fn std(&self) -> &fs::File {
        self.std.as_ref().expect("it is there until the drop")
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
