//! The methods that exist only on Unix.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::task::{Context, Poll};

use crate::process::{ChildStderr, ChildStdin, ChildStdout, Command};

impl Command {
    /// Runs the child as this user.
    pub fn uid(&mut self, id: u32) -> &mut Self {
        self.as_std_mut().uid(id);
        self
    }

    /// Runs the child as this group.
    pub fn gid(&mut self, id: u32) -> &mut Self {
        self.as_std_mut().gid(id);
        self
    }

    /// Sets the name that the program sees as its first argument.
    pub fn arg0<S: AsRef<OsStr>>(&mut self, arg: S) -> &mut Self {
        self.as_std_mut().arg0(arg);
        self
    }

    /// Puts the child in a process group. Zero makes a new one, which Ctrl-C does not reach.
    pub fn process_group(&mut self, pgroup: i32) -> &mut Self {
        self.as_std_mut().process_group(pgroup);
        self
    }

    /// Runs `hook` in the child, between `fork` and `exec`. Its error is that of `spawn`.
    ///
    /// # Safety
    ///
    /// As for [`CommandExt::pre_exec`]: the hook may do only what is async-signal-safe, so it must
    /// not allocate or lock.
    #[allow(unsafe_code)]
    pub unsafe fn pre_exec<F>(&mut self, hook: F) -> &mut Self
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller has made the same promise.
        unsafe { self.as_std_mut().pre_exec(hook) };
        self
    }
}

macro_rules! descriptors {
    ($($type:ident),+) => {$(
        impl $type {
            /// Takes the pipe out of its runtime, and makes it blocking.
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                self.into_blocking()
            }

            pub(in crate::process) fn into_blocking(self) -> io::Result<OwnedFd> {
                self.into_pipe()?.into_blocking_fd()
            }
        }

        impl AsFd for $type {
            #[track_caller]
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.pipe().as_fd()
            }
        }

        impl AsRawFd for $type {
            #[track_caller]
            fn as_raw_fd(&self) -> RawFd {
                self.as_fd().as_raw_fd()
            }
        }
    )+};
}

descriptors!(ChildStdin, ChildStdout, ChildStderr);

macro_rules! uninit_reads {
    ($($type:ident),+) => {$(
        impl $type {
            /// As `poll_read`, into memory that need not be initialised. It gives the filled part.
            pub fn poll_read_uninit<'a>(
                &self,
                cx: &mut Context<'_>,
                buf: &'a mut [MaybeUninit<u8>],
            ) -> Poll<io::Result<&'a mut [u8]>> {
                self.pipe().poll_read_uninit(cx, buf)
            }
        }
    )+};
}

uninit_reads!(ChildStdout, ChildStderr);
