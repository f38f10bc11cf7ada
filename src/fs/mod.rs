//! Files and directories.
//!
//! ```
//! use gpm::fs::{self, File};
//! use gpm::io::AsyncWriteExt;
//!
//! # gpm::block_on(async {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("notes.txt");
//! let mut file = File::create(&path).await?;
//! file.write_all(b"no flush needed").await?;
//! assert_eq!(fs::read_to_string(&path).await?, "no flush needed");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```
//!
//! # Where a call runs
//!
//! Calls run on the blocking pool, so a slow disk or a FIFO does not freeze a `timeout` around
//! them. On Linux these skip the trip, and spend the task's [budget](crate::task::coop) instead:
//!
//! - Reads and writes that the kernel can make at once (`RWF_NOWAIT`). Most disk file systems allow
//!   that for cached reads.
//! - Buffered [writes](File#writes) and seeks on a local file system, unless other tasks would have
//!   to wait for this thread. They seldom block, and then the P moves on.
//! - Opening a cached regular file for reading on ext4, XFS, Btrfs or F2FS, and [`read`] of a small
//!   one. Like those reads, it still waits for a virus scanner that intercepts it.
//!
//! Dropping a [`File`] closes it on the spot, which can take time on a network file system. A
//! cancelled call keeps it open until that call ends: for a read of a FIFO, until input comes.
//!
//! # Cancelling
//!
//! The pool cannot stop a call. If its future is dropped, it still takes effect, perhaps after a
//! later call on the same path. Only the calls on one [`File`] are kept in order.
//!
//! Shutdown waits for calls in progress, except those that only read a file or open it for reading.
//! The destructors that it runs can still use files. For other code a call then gives an error.

mod dir;
mod file;
mod open_options;
mod paths;
mod run;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[allow(unsafe_code)]
mod os;

#[doc(no_inline)]
pub use std::fs::FileTimes;

pub use dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use file::File;
pub use open_options::OpenOptions;
pub use os::links::*;
pub use paths::{
    canonicalize, copy, create_dir, create_dir_all, hard_link, metadata, read, read_link,
    read_to_string, remove_dir, remove_dir_all, remove_file, rename, set_permissions,
    symlink_metadata, try_exists, write,
};
