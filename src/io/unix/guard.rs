//! Readiness that a caller of `AsyncFd` has seen, and may report as used up.

use std::io;
use std::os::fd::AsFd;

use super::{AsyncFd, TryIoError};
use crate::driver::netpoll::{Ready, ReadyEvent};

/// Readiness of an [`AsyncFd`]. Unless it is cleared, the next wait ends at once.
#[derive(Debug)]
#[must_use = "readiness lasts until it is cleared"]
pub struct AsyncFdReadyGuard<'a, T> {
    pub(super) fd: &'a AsyncFd<T>,
    pub(super) event: ReadyEvent,
}

/// As [`AsyncFdReadyGuard`], with the value lent mutably.
#[derive(Debug)]
#[must_use = "readiness lasts until it is cleared"]
pub struct AsyncFdReadyMutGuard<'a, T> {
    pub(super) fd: &'a mut AsyncFd<T>,
    pub(super) event: ReadyEvent,
}

macro_rules! guard {
    () => {
        /// What was found, less what has been cleared since.
        pub fn ready(&self) -> Ready {
            self.event.ready
        }

        /// Makes the next wait last until a new event. One that came after this guard counts.
        ///
        /// Call it only after `WouldBlock`, or data already there may never be announced again.
        /// A hang-up that still holds is not cleared.
        pub fn clear_ready(&mut self) {
            self.clear_ready_matching(Ready::ALL);
        }

        /// As [`clear_ready`](Self::clear_ready), for only `ready`. Use it after a wait for
        /// several kinds, of which one has blocked.
        pub fn clear_ready_matching(&mut self, ready: Ready) {
            let mut used = self.event;
            used.ready = used.ready & ready;
            self.event.ready = self.event.ready - ready;
            self.fd.io.clear(self.fd.held(), used);
        }

        /// Does nothing, but shows that readiness is kept on purpose.
        pub fn retain_ready(&mut self) {}

        fn note<R>(&mut self, result: io::Result<R>) -> Result<io::Result<R>, TryIoError> {
            match result {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.clear_ready();
                    Err(TryIoError(()))
                }
                result => Ok(result),
            }
        }
    };
}

impl<'a, T> AsyncFdReadyGuard<'a, T> {
    guard!();

    /// Calls `operation`. If that gives `WouldBlock`, it clears the readiness and fails.
    pub fn try_io<R>(
        &mut self,
        operation: impl FnOnce(&'a AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        self.note(operation(self.fd))
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.fd
    }

    /// The value that is ready.
    pub fn get_inner(&self) -> &'a T {
        self.fd.get_ref()
    }
}

impl<T> AsyncFdReadyMutGuard<'_, T> {
    guard!();

    /// Calls `operation`. If that gives `WouldBlock`, it clears the readiness and fails.
    pub fn try_io<R>(
        &mut self,
        operation: impl FnOnce(&mut AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        let result = operation(self.fd);
        self.note(result)
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.fd
    }

    /// The `AsyncFd` that is ready.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The value that is ready.
    pub fn get_inner(&self) -> &T {
        self.fd.get_ref()
    }

    /// The value that is ready.
    pub fn get_inner_mut(&mut self) -> &mut T
    where
        T: AsFd,
    {
        self.fd.get_mut()
    }
}
