//! What only Unix has, or has in its own way.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, FileExt, OpenOptionsExt};
use std::{fs, io};

use super::{DirBuilder, DirEntry, File, OpenOptions};

pub(super) mod links {
    use std::io;
    use std::path::Path;

    use crate::fs::run::on_path;

    /// Makes `link` a symbolic link to `original`. Not cancel-safe: it may still happen.
    pub async fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let link = link.as_ref().to_owned();
        on_path(original.as_ref(), |original| std::os::unix::fs::symlink(original, link)).await
    }
}

pub(super) fn read_at(file: &fs::File, buf: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buf, offset)
}

pub(super) fn write_at(file: &fs::File, buf: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(buf, offset)
}

pub(super) fn dir_builder(mode: Option<u32>) -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    if let Some(mode) = mode {
        builder.mode(mode);
    }
    builder
}

impl OpenOptions {
    /// The permissions of a file that is created, before the umask. The default is `0o666`.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.set(|std| std.mode(mode))
    }

    /// More flags for `open(2)`, in place of any given before. The access mode is ignored.
    pub fn custom_flags(&mut self, flags: i32) -> &mut Self {
        self.set(|std| std.custom_flags(flags))
    }
}

impl DirBuilder {
    /// The permissions of new directories, before the umask. The default is `0o777`.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }
}

impl DirEntry {
    /// The entry's inode number.
    pub fn ino(&self) -> u64 {
        self.std.ino()
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.std().as_fd()
    }
}

impl AsRawFd for File {
    fn as_raw_fd(&self) -> RawFd {
        self.std().as_raw_fd()
    }
}

impl From<OwnedFd> for File {
    fn from(fd: OwnedFd) -> Self {
        Self::from_std(fd.into())
    }
}

impl FromRawFd for File {
    unsafe fn from_raw_fd(fd: RawFd) -> Self {
        // SAFETY: the caller gives up an open descriptor.
        Self::from(unsafe { OwnedFd::from_raw_fd(fd) })
    }
}
