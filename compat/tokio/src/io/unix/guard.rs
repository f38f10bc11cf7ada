//! Readiness that a caller of `AsyncFd` has seen, and may report as used up.

use std::os::fd::AsRawFd;
use std::{fmt, io};

use gpm::io::unix as native;

use super::async_fd::Open;
use super::{AsyncFd, TryIoError};
use crate::io::Ready;

macro_rules! guard {
    ($(#[$doc:meta])* $type:ident) => {
        $(#[$doc])*
        #[must_use = "readiness lasts until it is cleared"]
        pub struct $type<'a, T: AsRawFd>(pub(super) native::$type<'a, Open<T>>);

        impl<T: AsRawFd> $type<'_, T> {
            /// What was found, less what has been cleared since.
            pub fn ready(&self) -> Ready {
                self.0.ready()
            }

            /// Makes the next wait last until a new event. Call it only after `WouldBlock`.
            pub fn clear_ready(&mut self) {
                self.0.clear_ready();
            }

            /// As [`clear_ready`](Self::clear_ready), for only `ready`.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                self.0.clear_ready_matching(ready);
            }

            /// Does nothing, but shows that readiness is kept on purpose.
            pub fn retain_ready(&mut self) {}
        }

        impl<T: AsRawFd + fmt::Debug> fmt::Debug for $type<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type)).field("async_fd", self.get_ref()).finish()
            }
        }
    };
}

guard! {
    /// Readiness of an [`AsyncFd`]. Unless it is cleared, the next wait ends at once.
    AsyncFdReadyGuard
}

guard! {
    /// As [`AsyncFdReadyGuard`], with the value lent mutably.
    AsyncFdReadyMutGuard
}

impl<'a, T: AsRawFd> AsyncFdReadyGuard<'a, T> {
    /// Calls `f`. If that gives `WouldBlock`, it clears the readiness and fails.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&'a AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        self.0.try_io(|fd| f(AsyncFd::from_ref(fd)))
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        AsyncFd::from_ref(self.0.get_ref())
    }

    /// The value that is ready.
    pub fn get_inner(&self) -> &'a T {
        &self.0.get_inner().0
    }
}

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// Calls `f`. If that gives `WouldBlock`, it clears the readiness and fails.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&mut AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        self.0.try_io(|fd| f(AsyncFd::from_mut(fd)))
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        AsyncFd::from_ref(self.0.get_ref())
    }

    /// The `AsyncFd` that is ready.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        AsyncFd::from_mut(self.0.get_mut())
    }

    /// The value that is ready.
    pub fn get_inner(&self) -> &T {
        &self.0.get_inner().0
    }

    /// The value that is ready.
    pub fn get_inner_mut(&mut self) -> &mut T {
        &mut self.0.get_inner_mut().0
    }
}
