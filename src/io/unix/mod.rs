//! Readiness for any descriptor that can be polled.

mod async_fd;
mod error;
mod guard;
#[allow(unsafe_code)]
mod held;

pub use async_fd::AsyncFd;
pub use error::{AsyncFdTryNewError, TryIoError};
pub use guard::{AsyncFdReadyGuard, AsyncFdReadyMutGuard};
