//! Calls that rustix does not offer in the form that is needed.

use std::fs::File;
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::AsRawFd;

use libc::c_long;
use rustix::io::Errno;

/// Reads at the cursor with `RWF_NOWAIT`, into memory that is not initialised. It takes the buffer
/// only on success.
pub(super) fn read<'a>(
    file: &File,
    buf: &mut &'a mut [MaybeUninit<u8>],
) -> rustix::io::Result<&'a mut [u8]> {
    let vector = libc::iovec { iov_base: buf.as_mut_ptr().cast(), iov_len: buf.len() };
    // The offset comes in two halves, and -1 is the cursor.
    let [fd, vectors, low, high, flags] =
        [file.as_raw_fd(), 1, -1, -1, libc::RWF_NOWAIT].map(c_long::from);
    // The C library's wrapper is newer than the oldest one that Rust supports.
    // SAFETY: the descriptor is open, and the one vector covers memory that is borrowed mutably.
    let count = unsafe {
        libc::syscall(libc::SYS_preadv2, fd, &raw const vector, vectors, low, high, flags)
    };
    let Ok(count) = usize::try_from(count) else {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    };
    // SAFETY: the kernel has written the bytes that it counts.
    Ok(unsafe { mem::take(buf)[..count].assume_init_mut() })
}

/// `None` if a sandbox refuses to say. rustix takes it for granted that `uname` succeeds.
pub(super) fn kernel_release() -> Option<Vec<u8>> {
    // SAFETY: it is a C struct of byte arrays, so zero is valid throughout.
    let mut system: libc::utsname = unsafe { mem::zeroed() };
    // SAFETY: the pointer is valid, and the call only writes to it.
    let is_known = unsafe { libc::uname(&raw mut system) } == 0;
    is_known.then(|| system.release.iter().map(|byte| byte.to_ne_bytes()[0]).collect())
}
