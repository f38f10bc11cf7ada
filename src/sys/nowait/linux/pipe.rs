//! Writing to a pipe or a terminal without waiting, and without changing its flags, which every
//! process that has it open shares.

use std::io::IoSlice;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// The usual size. Where pages are larger, a write may be cut after all, and is then completed.
const PAGE: usize = 4096;

/// Whether the stream takes `len` bytes in one piece or not at all, so that no other write can land
/// in the middle of them. Only a pipe tells its room, and only a terminal cuts even a small write.
pub(super) fn takes_whole(pipe: BorrowedFd<'_>, len: usize) -> bool {
    let fits = || {
        let capacity = rustix::pipe::fcntl_getpipe_size(pipe).ok()?;
        let unread = usize::try_from(rustix::io::ioctl_fionread(pipe).ok()?).ok()?;
        // The pipe counts in pages. Those at its two ends may be nearly empty, and the others half.
        let taken = if unread == 0 { 0 } else { 2 * (unread + PAGE) };
        Some(taken + len <= capacity)
    };
    len <= rustix::pipe::PIPE_BUF || fits() == Some(true)
}

/// For a FIFO or a pseudo-terminal, which `RWF_NOWAIT` does not cover. The second descriptor is not
/// kept, or the reader would see no end when the user closes theirs.
pub(super) fn write_reopened(
    stream: BorrowedFd<'_>,
    bufs: &[IoSlice<'_>],
) -> Option<Result<usize, Errno>> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let link = format!("/proc/thread-self/fd/{}", stream.as_raw_fd());
    let own = rustix::fs::open(link, flags, Mode::empty()).ok()?;
    Some(rustix::io::writev(own, bufs))
}
