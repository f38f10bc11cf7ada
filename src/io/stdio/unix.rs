//! Blocking calls on the standard descriptors, even if another process has made them non-blocking.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags};

#[derive(Clone)]
pub(super) struct Input;

impl Read for Input {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        blocking(&mut io::stdin(), PollFlags::IN, |stdin| stdin.read(buf))
    }
}

/// It goes around the standard library's buffer, which would keep the bytes of a failed write.
pub(super) fn write(mut output: impl Write + AsFd, bytes: &[u8]) -> io::Result<usize> {
    blocking(&mut output, PollFlags::OUT, |output| {
        output.flush()?;
        Ok(rustix::io::write(output, bytes)?)
    })
}

fn blocking<T: AsFd>(
    handle: &mut T,
    ready: PollFlags,
    mut call: impl FnMut(&mut T) -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match call(handle) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                rustix::event::poll(&mut [PollFd::new(handle, ready)], None)?;
            }
            result => return result,
        }
    }
}

macro_rules! borrow_handle {
    ($type:ident) => {
        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.std.as_fd()
            }
        }

        impl std::os::fd::AsRawFd for $type {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.std.as_raw_fd()
            }
        }
    };
}
pub(super) use borrow_handle;
