//! Opening a file for reading without waiting.
//!
//! `RESOLVE_CACHED` alone is not enough. It covers the walk along the path, but not the open at its
//! end, where a FIFO waits for a peer, a driver does as it likes, and NFS or FUSE asks a server.
//! `O_NONBLOCK` does not stop the last two, and a trial open would disturb the FIFO's peer. So:
//!
//! 1. The walk ends in `O_PATH`, which names the file without opening it.
//! 2. It must be a regular file, on a mount that the pool has found to be a local disk's.
//! 3. It is opened through `/proc`, since by now the path may lead elsewhere.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, StatxAttributes};

use super::mount::{Medium, Mount};
use super::status;

/// Opens `path` for reading. Errors too are left to the pool.
pub(crate) fn open(path: &Path) -> Option<File> {
    let (file, _) = open_up_to(path, u64::MAX)?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty()).ok()?;
    Some(file)
}

/// Reads a file of at most `limit` bytes, if all of it is cached.
pub(crate) fn read_whole(path: &Path, limit: usize) -> Option<Vec<u8>> {
    let (file, size) = open_up_to(path, limit as u64)?;
    // The spare byte shows a file that has grown.
    let mut bytes = vec![0; size as usize + 1];
    let count = super::read(&file, &mut bytes, 0).ok()?;
    bytes.truncate(count);
    (count as u64 == size).then_some(bytes)
}

/// Gives the file, still with `O_NONBLOCK`, and its size.
fn open_up_to(path: &Path, limit: u64) -> Option<(File, u64)> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let found = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED).ok()?;
    let status = status(&found)?;
    let is_quick = FileType::from_raw_mode(status.stx_mode.into()).is_file()
        && Mount::of(&status).known() == Some(Medium::Disk)
        // Opening these may load keys or hashes from the disk.
        && !status.stx_attributes.intersects(StatxAttributes::ENCRYPTED | StatxAttributes::VERITY);
    if !is_quick || status.stx_size > limit {
        return None;
    }
    // Without `O_NONBLOCK` it would wait for the holder of a lease.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let link = format!("/proc/thread-self/fd/{}", found.as_raw_fd());
    Some((rustix::fs::open(link, flags, Mode::empty()).ok()?.into(), status.stx_size))
}
