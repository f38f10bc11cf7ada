//! Which mounts keep their files on this machine.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustix::fs::{StatVfsMountFlags, Statx};

const DISKS: [u32; 4] = [
    libc::EXT4_SUPER_MAGIC as u32,
    libc::XFS_SUPER_MAGIC as u32,
    libc::BTRFS_SUPER_MAGIC as u32,
    libc::F2FS_SUPER_MAGIC as u32,
];

const RAMFS: u32 = 0x8584_58f6;
const ZFS: u32 = 0x2fc1_2fc1;
const BCACHEFS: u32 = 0xca45_1a4e;

/// An overlay is among them because the layer that it writes to cannot be a remote one.
const OTHER_LOCALS: [u32; 5] =
    [libc::TMPFS_MAGIC as u32, libc::OVERLAYFS_SUPER_MAGIC as u32, RAMFS, ZFS, BCACHEFS];

/// Each is a mount's key, and its [`Medium`] in the low bits. Two mounts that share a slot only
/// make each other ask again.
static KNOWN: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

const MEDIUM_BITS: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Medium {
    /// It opens a cached file from memory, and a buffered write is a copy to memory.
    Disk = 1,
    /// Only the second is known of it.
    OtherLocal,
    /// Any call may wait for a server, a driver or a device.
    Slow,
}

#[derive(Clone, Copy)]
pub(super) struct Mount {
    slot: &'static AtomicU64,
    key: u64,
}

impl Mount {
    /// The device helps where ids are used again.
    pub(super) fn of(status: &Statx) -> Self {
        let device = u64::from(status.stx_dev_major) << 20 | u64::from(status.stx_dev_minor);
        let slot = &KNOWN[status.stx_mnt_id as usize % KNOWN.len()];
        Self { slot, key: (status.stx_mnt_id << 32 | device) << MEDIUM_BITS }
    }

    /// `None` until [`ask`](Self::ask) has been called.
    pub(super) fn known(self) -> Option<Medium> {
        let entry = self.slot.load(Relaxed);
        [Medium::Disk, Medium::OtherLocal, Medium::Slow]
            .into_iter()
            .find(|&medium| entry == self.key | medium as u64)
    }

    /// `file` is on the mount. The first call may wait for a server.
    pub(super) fn ask(self, file: impl AsFd) -> Medium {
        self.known().unwrap_or_else(|| {
            let medium = match rustix::fs::fstatfs(file) {
                Ok(fs) if fs.f_flags as u64 & StatVfsMountFlags::SYNCHRONOUS.bits() != 0 => {
                    Medium::Slow
                }
                Ok(fs) if DISKS.contains(&(fs.f_type as _)) => Medium::Disk,
                Ok(fs) if OTHER_LOCALS.contains(&(fs.f_type as _)) => Medium::OtherLocal,
                _ => Medium::Slow,
            };
            self.slot.store(self.key | medium as u64, Relaxed);
            medium
        })
    }
}
