//! Readiness for any descriptor that can be polled.

#[allow(unsafe_code)]
mod async_fd;
mod error;
mod guard;

pub use gpm::io::unix::TryIoError;

pub use async_fd::AsyncFd;
pub use error::AsyncFdRegisterError;
pub use guard::{AsyncFdReadyGuard, AsyncFdReadyMutGuard};

#[doc(hidden)]
#[deprecated = "renamed to `AsyncFdRegisterError`"]
pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;
