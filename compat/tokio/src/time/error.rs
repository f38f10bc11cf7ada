//! The errors of timers.

use std::fmt;

pub use gpm::time::error::Elapsed;

/// A timer's failure. No timer gives one, but `tokio-util` has it in its signatures.
#[derive(Clone, Copy, Debug)]
pub struct Error(Cause);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Shutdown,
    AtCapacity,
    Invalid,
}

impl Error {
    /// The timer has shut down.
    pub fn shutdown() -> Self {
        Self(Cause::Shutdown)
    }

    /// Whether it is [`shutdown`](Self::shutdown).
    pub fn is_shutdown(&self) -> bool {
        self.0 == Cause::Shutdown
    }

    /// The timer is full.
    pub fn at_capacity() -> Self {
        Self(Cause::AtCapacity)
    }

    /// Whether it is [`at_capacity`](Self::at_capacity).
    pub fn is_at_capacity(&self) -> bool {
        self.0 == Cause::AtCapacity
    }

    /// The duration is too long.
    pub fn invalid() -> Self {
        Self(Cause::Invalid)
    }

    /// Whether it is [`invalid`](Self::invalid).
    pub fn is_invalid(&self) -> bool {
        self.0 == Cause::Invalid
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Cause::Shutdown => "the timer has shut down",
            Cause::AtCapacity => "the timer is full",
            Cause::Invalid => "the duration is too long for the timer",
        })
    }
}

impl std::error::Error for Error {}
