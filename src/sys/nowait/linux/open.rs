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
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Statx, StatxAttributes, StatxFlags,
};

/// File systems that open a cached file from memory.
const LOCAL: [u32; 4] = [
    libc::EXT4_SUPER_MAGIC as u32,
    libc::XFS_SUPER_MAGIC as u32,
    libc::BTRFS_SUPER_MAGIC as u32,
    libc::F2FS_SUPER_MAGIC as u32,
];

/// Each is a mount's key, with the lowest bit set if it is local. Asking `statfs` may block, so
/// only the pool does. Two mounts that share a slot only cost each other trips to the pool.
static MOUNTS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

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

/// Notes what kind of mount `file` is on. This may block.
pub(crate) fn learn_mount(file: &File) {
    let Some(status) = status(file) else { return };
    let (slot, key) = mount(&status);
    if slot.load(Relaxed) & !1 != key {
        let is_local = rustix::fs::fstatfs(file).is_ok_and(|fs| LOCAL.contains(&(fs.f_type as _)));
        slot.store(key | u64::from(is_local), Relaxed);
    }
}

/// Gives the file, still with `O_NONBLOCK`, and its size.
fn open_up_to(path: &Path, limit: u64) -> Option<(File, u64)> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let found = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED).ok()?;
    let status = status(&found)?;
    let (slot, key) = mount(&status);
    let is_quick = FileType::from_raw_mode(status.stx_mode.into()).is_file()
        && slot.load(Relaxed) == key | 1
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

/// What the kernel remembers of `file`, without asking a server.
fn status(file: impl AsFd) -> Option<Statx> {
    // Since Linux 6.8 this gives an id that no later mount will have.
    const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let wanted = StatxFlags::TYPE | StatxFlags::SIZE | StatxFlags::MNT_ID | MNT_ID_UNIQUE;
    rustix::fs::statx(file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, wanted).ok()
}

/// The slot and the key of a file's mount. The device helps where ids are used again.
fn mount(status: &Statx) -> (&'static AtomicU64, u64) {
    let device = u64::from(status.stx_dev_major) << 20 | u64::from(status.stx_dev_minor);
    let slot = &MOUNTS[status.stx_mnt_id as usize % MOUNTS.len()];
    (slot, (status.stx_mnt_id << 32 | device) << 1)
}
