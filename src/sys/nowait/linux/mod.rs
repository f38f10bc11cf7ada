//! Calls on files that are safe to make in a task, because the kernel declines rather than waits.
//!
//! Each gives `None` if it was declined. It has then had no effect, and the pool has to make it.

mod mount;
mod open;
mod pipe;
#[allow(unsafe_code)]
mod raw;

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rustix::fs::{AtFlags, CWD, FileType, OFlags, Statx, StatxFlags};
use rustix::io::{Errno, ReadWriteFlags};

use mount::{Medium, Mount};
pub(crate) use open::{open, read_whole};

/// The offset that means "at the cursor, and move it".
const CURSOR: u64 = u64::MAX;

/// The major and minor numbers of `/dev/null`, `/dev/zero` and `/dev/full`.
const SINKS: [(u32, u32); 3] = [(1, 3), (1, 5), (1, 7)];

/// The major numbers of `/dev/pts/*`.
const PSEUDO_TERMINALS: RangeInclusive<u32> = 136..=143;

const NO_READS: u8 = 1;
const NO_WRITES: u8 = 2;

/// A regular file's device and inode.
pub(crate) type FileId = (u32, u32, u64);

/// What kind of file a descriptor has, and so which calls on it can wait.
///
/// An offset is at most `i64::MAX`, and `None` is the cursor.
pub(crate) struct FileTraits {
    kind: Kind,
    flags: OFlags,
    /// What the file is known never to allow with `RWF_NOWAIT`.
    bans: AtomicU8,
}

#[derive(Clone, Copy)]
enum Kind {
    Regular(FileId, Mount),
    Pipe,
    Socket,
    PseudoTerminal,
    Sink,
    Other,
}

impl FileTraits {
    /// It asks only what the kernel remembers, and so does not wait.
    pub(crate) fn of(file: &impl AsFd) -> Self {
        // If the kernel will not say, the slowest flag is assumed.
        let flags = rustix::fs::fcntl_getfl(file).unwrap_or(OFlags::DIRECT | OFlags::RDWR);
        let kind = status(file).map_or(Kind::Other, |status| Kind::of(&status));
        Self { kind, flags, bans: bans_of(kind, flags).into() }
    }

    /// `None` unless it is a regular file.
    pub(crate) fn id(&self) -> Option<FileId> {
        if let Kind::Regular(id, _) = self.kind { Some(id) } else { None }
    }

    /// Whether it is a pipe, a socket or a pseudo-terminal: a poller can tell when it has room.
    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.kind, Kind::Pipe | Kind::Socket | Kind::PseudoTerminal)
    }

    /// Whether its owner has asked for `WouldBlock` in place of a wait.
    pub(crate) fn is_nonblocking_stream(&self, file: &File) -> bool {
        // Any process that shares it may have cleared the flag since.
        let is_still = || rustix::fs::fcntl_getfl(file).is_ok_and(|f| f.contains(OFlags::NONBLOCK));
        self.is_stream() && self.flags.contains(OFlags::NONBLOCK) && is_still()
    }

    /// Whether a write succeeds or fails at once.
    pub(crate) fn answers_writes_at_once(&self) -> bool {
        matches!(self.kind, Kind::Sink) || !self.flags.intersects(OFlags::WRONLY | OFlags::RDWR)
    }

    /// Whether a write is a copy to the page cache of a local file system, and so seldom waits.
    ///
    /// The first call for a mount may wait for a server. Unless it `may_wait`, it says `false` then.
    pub(crate) fn is_buffered_locally(&self, file: &impl AsFd, may_wait: bool) -> bool {
        let Kind::Regular(_, mount) = self.kind else { return false };
        let medium = if may_wait { Some(mount.ask(file)) } else { mount.known() };
        medium.is_some_and(|medium| medium != Medium::Slow)
            && !self.flags.intersects(OFlags::DIRECT | OFlags::SYNC | OFlags::DSYNC)
    }

    pub(crate) fn read(
        &self,
        file: &File,
        buf: &mut [u8],
        offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        unless_it_would_wait(self.attempt(NO_READS, || read(file, buf, offset.unwrap_or(CURSOR))))
    }

    /// Reads at the cursor, and gives the part of `buf` that it filled. Only success
    /// takes `buf`.
    pub(crate) fn read_uninit<'a>(
        &self,
        file: &File,
        buf: &mut &'a mut [MaybeUninit<u8>],
    ) -> Option<io::Result<&'a mut [u8]>> {
        unless_it_would_wait(self.attempt(NO_READS, || raw::read(file, buf)))
    }

    /// Gives `WouldBlock` if a [stream](Self::is_stream) is full.
    pub(crate) fn write(
        &self,
        file: &impl AsFd,
        bufs: &[IoSlice<'_>],
        offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        let len = || bufs.iter().map(|buf| buf.len()).sum();
        if self.is_stream() && !pipe::takes_whole(file.as_fd(), len()) {
            return None;
        }
        let written = self.attempt(NO_WRITES, || {
            rustix::io::pwritev2(file, bufs, offset.unwrap_or(CURSOR), ReadWriteFlags::NOWAIT)
        });
        let may_reopen = matches!(self.kind, Kind::Pipe | Kind::PseudoTerminal)
            && offset.is_none()
            && !self.answers_writes_at_once()
            && !self.flags.contains(OFlags::DIRECT);
        match written.or_else(|| may_reopen.then(|| pipe::write_reopened(file.as_fd(), bufs))?) {
            Some(Err(Errno::AGAIN)) if self.is_stream() => Some(Err(Errno::AGAIN.into())),
            written => unless_it_would_wait(written),
        }
    }

    fn attempt<R>(
        &self,
        ban: u8,
        call: impl FnOnce() -> rustix::io::Result<R>,
    ) -> Option<rustix::io::Result<R>> {
        if self.bans.load(Relaxed) & ban != 0 {
            return None;
        }
        match call() {
            // From a file system, an old kernel or a sandbox. A real error recurs on the pool.
            Err(Errno::OPNOTSUPP | Errno::INVAL | Errno::NOSYS | Errno::PERM | Errno::ACCESS) => {
                self.bans.fetch_or(ban, Relaxed);
                None
            }
            result => Some(result),
        }
    }
}

fn unless_it_would_wait<R>(result: Option<rustix::io::Result<R>>) -> Option<io::Result<R>> {
    match result? {
        Err(Errno::AGAIN | Errno::INTR) => None,
        result => Some(result.map_err(io::Error::from)),
    }
}

impl Kind {
    fn of(status: &Statx) -> Self {
        let device = (status.stx_rdev_major, status.stx_rdev_minor);
        match FileType::from_raw_mode(status.stx_mode.into()) {
            FileType::RegularFile => Self::Regular(id_of(status), Mount::of(status)),
            FileType::Fifo => Self::Pipe,
            FileType::Socket => Self::Socket,
            FileType::CharacterDevice if SINKS.contains(&device) => Self::Sink,
            FileType::CharacterDevice if PSEUDO_TERMINALS.contains(&device.0) => {
                Self::PseudoTerminal
            }
            _ => Self::Other,
        }
    }
}

/// With `RWF_NOWAIT`, direct and synchronous transfers still wait for the device. And a write may
/// stop halfway, which in an append would let another writer's record into the middle of it.
fn bans_of(kind: Kind, flags: OFlags) -> u8 {
    let is_append = flags.contains(OFlags::APPEND) && matches!(kind, Kind::Regular(..));
    if !*IS_RELIABLE || flags.contains(OFlags::DIRECT) {
        NO_READS | NO_WRITES
    } else if is_append || flags.intersects(OFlags::SYNC | OFlags::DSYNC) {
        NO_WRITES
    } else {
        0
    }
}

/// Linux 5.9 and 5.10 may report the end of a file where they should decline; see `readv(2)`.
static IS_RELIABLE: LazyLock<bool> = LazyLock::new(|| {
    raw::kernel_release()
        .is_some_and(|release| !release.starts_with(b"5.9.") && !release.starts_with(b"5.10."))
});

fn read(file: &File, buf: &mut [u8], offset: u64) -> rustix::io::Result<usize> {
    rustix::io::preadv2(file, &mut [IoSliceMut::new(buf)], offset, ReadWriteFlags::NOWAIT)
}

/// Notes what kind of mount `file` is on. This may block.
pub(crate) fn learn_mount(file: &File) {
    if let Some(status) = status(file) {
        Mount::of(&status).ask(file);
    }
}

/// What `path` leads to. This may block.
pub(crate) fn file_at(path: &Path) -> Option<FileId> {
    rustix::fs::statx(CWD, path, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok().as_ref().map(id_of)
}

fn id_of(status: &Statx) -> FileId {
    (status.stx_dev_major, status.stx_dev_minor, status.stx_ino)
}

/// What the kernel remembers of `file`, without asking a server.
fn status(file: impl AsFd) -> Option<Statx> {
    // Since Linux 6.8 this gives an id that no later mount will have.
    const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let wanted = StatxFlags::TYPE | StatxFlags::SIZE | StatxFlags::INO | StatxFlags::MNT_ID;
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    rustix::fs::statx(file, c"", flags, wanted | MNT_ID_UNIQUE).ok()
}
