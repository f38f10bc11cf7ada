//! Blocking calls on the standard descriptors, even if another process has made them non-blocking.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
pub(super) use std::os::fd::AsFd as Descriptor;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use rustix::event::{PollFd, PollFlags, Timespec};

use crate::driver::netpoll::{Direction, Interest, Registration};
use crate::runtime::Handle;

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
        // To a datagram socket, even no bytes would be a message.
        Ok(if bytes.is_empty() { 0 } else { rustix::io::write(output, bytes)? })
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

/// A wait for room in a full stream.
pub(super) struct Room<S: AsFd> {
    output: S,
    registration: Registration,
    is_watched: &'static AtomicBool,
}

impl<S: AsFd> Room<S> {
    /// `None` if another has the stream's flag, or it cannot be watched. The caller has the
    /// stream's turn, so nobody else sets the flag meanwhile.
    pub(super) fn watch(output: S, is_watched: &'static AtomicBool) -> Option<Self> {
        let runtime = Handle::current();
        // Nobody may be driving a one-thread runtime's poller.
        if is_watched.load(Relaxed) || runtime.sched().is_current_thread() {
            return None;
        }
        let netpoll = runtime.sched().driver.netpoll();
        let registration =
            Registration::borrowing(netpoll, output.as_fd(), Interest::WRITABLE).ok()?;
        is_watched.store(true, Relaxed);
        Some(Self { output, registration, is_watched })
    }

    /// Also ready if its runtime has shut down.
    pub(super) fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.registration.poll_ready(cx, Direction::Write).map(drop)
    }
}

impl<S: AsFd> Drop for Room<S> {
    fn drop(&mut self) {
        self.registration.give_up_borrowed(Some(self.output.as_fd()));
        self.is_watched.store(false, Relaxed);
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
