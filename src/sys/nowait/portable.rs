//! Other systems make no promise that a call on a file will not block, so all go to the pool.

use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::path::Path;

/// Declines every read and write.
#[derive(Default)]
pub(crate) struct NoWait(());

impl NoWait {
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

    pub(crate) fn write(
        &self,
        _file: &File,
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
