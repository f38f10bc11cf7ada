//! Calls on files that are safe to make in a task, because the kernel declines rather than waits.
//!
//! Each gives `None` if it was declined. It has then had no effect, and the pool has to make it.

mod open;
#[allow(unsafe_code)]
mod uninit;

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rustix::fs::OFlags;
use rustix::io::{Errno, ReadWriteFlags};

pub(crate) use open::{learn_mount, open, read_whole};

/// The offset that means "at the cursor, and move it".
const CURSOR: u64 = u64::MAX;

const CHECKED: u8 = 1;
const NO_READS: u8 = 2;
const NO_WRITES: u8 = 4;

/// Reads and writes with `RWF_NOWAIT`, and what one file is known never to allow that way.
///
/// An offset is at most `i64::MAX`, and `None` is the cursor.
#[derive(Default)]
pub(crate) struct NoWait(AtomicU8);

impl NoWait {
    pub(crate) fn read(
        &self,
        file: &File,
        buf: &mut [u8],
        offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        self.attempt(file, NO_READS, || read(file, buf, offset.unwrap_or(CURSOR)))
    }

    /// Reads at the cursor, and gives the part of `buf` that it filled. Only success takes `buf`.
    pub(crate) fn read_uninit<'a>(
        &self,
        file: &File,
        buf: &mut &'a mut [MaybeUninit<u8>],
    ) -> Option<io::Result<&'a mut [u8]>> {
        self.attempt(file, NO_READS, || uninit::read(file, buf))
    }

    pub(crate) fn write(
        &self,
        file: &File,
        bufs: &[IoSlice<'_>],
        offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        self.attempt(file, NO_WRITES, || {
            rustix::io::pwritev2(file, bufs, offset.unwrap_or(CURSOR), ReadWriteFlags::NOWAIT)
        })
    }

    fn attempt<R>(
        &self,
        file: &File,
        ban: u8,
        call: impl FnOnce() -> rustix::io::Result<R>,
    ) -> Option<io::Result<R>> {
        let mut bans = self.0.load(Relaxed);
        if bans & CHECKED == 0 {
            bans = bans_of(file);
            self.0.fetch_or(bans | CHECKED, Relaxed);
        }
        if bans & ban != 0 {
            return None;
        }
        match call() {
            Err(Errno::AGAIN | Errno::INTR) => None,
            // From a file system, an old kernel or a sandbox. A real error recurs on the pool.
            Err(Errno::OPNOTSUPP | Errno::INVAL | Errno::NOSYS | Errno::PERM) => {
                self.0.fetch_or(ban, Relaxed);
                None
            }
            result => Some(result.map_err(io::Error::from)),
        }
    }
}

/// With `RWF_NOWAIT`, direct and synchronous transfers still wait for the device. And a write may
/// stop halfway, which in an append would let another writer's record into the middle of it.
fn bans_of(file: &File) -> u8 {
    match rustix::fs::fcntl_getfl(file) {
        Ok(flags) if *IS_RELIABLE && !flags.contains(OFlags::DIRECT) => {
            if flags.intersects(OFlags::SYNC | OFlags::DSYNC | OFlags::APPEND) {
                NO_WRITES
            } else {
                0
            }
        }
        _ => NO_READS | NO_WRITES,
    }
}

/// Linux 5.9 and 5.10 may report the end of a file where they should decline; see `readv(2)`.
static IS_RELIABLE: LazyLock<bool> = LazyLock::new(|| {
    let system = rustix::system::uname();
    let release = system.release().to_bytes();
    !release.starts_with(b"5.9.") && !release.starts_with(b"5.10.")
});

fn read(file: &File, buf: &mut [u8], offset: u64) -> rustix::io::Result<usize> {
    rustix::io::preadv2(file, &mut [IoSliceMut::new(buf)], offset, ReadWriteFlags::NOWAIT)
}
