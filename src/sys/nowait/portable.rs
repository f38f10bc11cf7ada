//! Other systems make no promise that a call on a file will not block, so all go to the pool.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::path::Path;

/// Files are not told apart here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileId {}

/// Knows nothing of its file, and declines every read and write.
pub(crate) struct FileTraits(());

impl FileTraits {
    pub(crate) fn of<F>(_file: &F) -> Self {
        Self(())
    }

    pub(crate) fn id(&self) -> Option<FileId> {
        None
    }

    pub(crate) fn is_stream(&self) -> bool {
        false
    }

    pub(crate) fn is_nonblocking_stream(&self, _file: &File) -> bool {
        false
    }

    pub(crate) fn answers_writes_at_once(&self) -> bool {
        false
    }

    pub(crate) fn is_buffered_locally<F>(&self, _file: &F, _may_wait: bool) -> bool {
        false
    }

    pub(crate) fn read(
        &self,
        _file: &File,
        _buf: &mut [u8],
        _offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        None
    }

    pub(crate) fn read_uninit<'a>(
        &self,
        _file: &File,
        _buf: &mut &'a mut [MaybeUninit<u8>],
    ) -> Option<io::Result<&'a mut [u8]>> {
        None
    }

    pub(crate) fn write<F>(
        &self,
        _file: &F,
        _bufs: &[IoSlice<'_>],
        _offset: Option<u64>,
    ) -> Option<io::Result<usize>> {
        None
    }
}

pub(crate) fn open(_path: &Path) -> Option<File> {
    None
}

pub(crate) fn read_whole(_path: &Path, _limit: usize) -> Option<Vec<u8>> {
    None
}

pub(crate) fn learn_mount(_file: &File) {}

pub(crate) fn file_at(_path: &Path) -> Option<FileId> {
    None
}
