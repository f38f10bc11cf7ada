//! What only Windows has, or has in its own way.

use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{
    AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle, RawHandle,
};
use std::{fs, io};

use super::{File, OpenOptions};

pub(super) mod links {
    use std::io;
    use std::os::windows::fs;
    use std::path::Path;

    use crate::fs::run::on_path;

    /// Makes `link` a symbolic link to a directory. Not cancel-safe: it may still happen.
    pub async fn symlink_dir(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let link = link.as_ref().to_owned();
        on_path(original.as_ref(), |original| fs::symlink_dir(original, link)).await
    }

    /// Makes `link` a symbolic link to a file. Not cancel-safe: it may still happen.
    pub async fn symlink_file(
        original: impl AsRef<Path>,
        link: impl AsRef<Path>,
    ) -> io::Result<()> {
        let link = link.as_ref().to_owned();
        on_path(original.as_ref(), |original| fs::symlink_file(original, link)).await
    }
}

pub(super) fn read_at(file: &fs::File, buf: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buf, offset)
}

pub(super) fn write_at(file: &fs::File, buf: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(buf, offset)
}

pub(super) fn dir_builder(_mode: Option<u32>) -> fs::DirBuilder {
    fs::DirBuilder::new()
}

impl OpenOptions {
    /// The access to ask `CreateFile` for, in place of what the other options imply.
    pub fn access_mode(&mut self, access: u32) -> &mut Self {
        self.set(|std| std.access_mode(access))
    }

    /// What others may do while the file is open. The default is to read, write and delete.
    pub fn share_mode(&mut self, share: u32) -> &mut Self {
        self.set(|std| std.share_mode(share))
    }

    /// More flags for `CreateFile`, in place of any given before.
    pub fn custom_flags(&mut self, flags: u32) -> &mut Self {
        self.set(|std| std.custom_flags(flags))
    }

    /// The attributes of a file that is created.
    pub fn attributes(&mut self, attributes: u32) -> &mut Self {
        self.set(|std| std.attributes(attributes))
    }

    /// How far the server of a named pipe may act as this client.
    pub fn security_qos_flags(&mut self, flags: u32) -> &mut Self {
        self.set(|std| std.security_qos_flags(flags))
    }
}

impl AsHandle for File {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.std().as_handle()
    }
}

impl AsRawHandle for File {
    fn as_raw_handle(&self) -> RawHandle {
        self.std().as_raw_handle()
    }
}

impl From<OwnedHandle> for File {
    fn from(handle: OwnedHandle) -> Self {
        Self::from_std(handle.into())
    }
}

impl FromRawHandle for File {
    unsafe fn from_raw_handle(handle: RawHandle) -> Self {
        // SAFETY: the caller gives up an open handle.
        Self::from(unsafe { OwnedHandle::from_raw_handle(handle) })
    }
}
