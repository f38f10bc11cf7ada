//! Blocking calls on the standard descriptors, even if another process has made them non-blocking.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
pub(super) use std::os::fd::AsFd as Descriptor;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::netpoll::{Direction, Interest, Ready, Registered};
use crate::runtime::context;

#[derive(Clone)]
pub(super) struct Input;

impl Read for Input {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        blocking(&mut io::stdin(), PollFlags::IN, |stdin| stdin.read(buf))
    }
}

/// It goes around the standard library's buffer, which would keep the bytes of a failed write.
pub(super) fn write(output: &mut (impl Write + AsFd), bytes: &[u8]) -> io::Result<usize> {
    blocking(output, PollFlags::OUT, |output| {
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

/// Whether a small write would end at once, if only with an error.
pub(super) fn has_room(output: &impl AsFd) -> bool {
    let mut asked = [PollFd::new(output, PollFlags::OUT)];
    rustix::event::poll(&mut asked, Some(&Timespec::default())) != Ok(0)
}

/// A wait for room in a full stream. It registers a duplicate, since the program may redirect or
/// register the original. mio's pipe serves for any descriptor.
pub(super) struct Room(Registered<mio::unix::pipe::Sender>, &'static AtomicBool);

impl Room {
    /// `None` if another has the stream's flag, or it cannot be watched. The caller has the
    /// stream's turn, so nobody else sets the flag meanwhile.
    pub(super) fn watch(output: &impl AsFd, is_watched: &'static AtomicBool) -> Option<Self> {
        // Nobody may be driving a one-thread runtime's poller.
        if is_watched.load(Relaxed) || context::current().sched().is_solo() {
            return None;
        }
        let netpoll = context::current().sched().netpoll.clone();
        let copy = output.as_fd().try_clone_to_owned().ok()?.into();
        let source = Registered::new(netpoll, copy, Interest::WRITABLE, Ready::EMPTY).ok()?;
        is_watched.store(true, Relaxed);
        Some(Self(source, is_watched))
    }

    /// Also ready if its runtime has shut down.
    pub(super) fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_ready(cx, Direction::Write).map(drop)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.1.store(false, Relaxed);
    }
}

macro_rules! borrow_handle {
    ($type:ident, $($std:tt).+) => {
        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.$($std).+.as_fd()
            }
        }

        impl std::os::fd::AsRawFd for $type {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.$($std).+.as_raw_fd()
            }
        }
    };
}
pub(super) use borrow_handle;
