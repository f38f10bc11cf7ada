//! Signals: those of [`gpm::signal`]. They belong to the process, and need no runtime.

pub use gpm::signal::ctrl_c;

/// Any signal on Unix.
#[cfg(unix)]
pub mod unix {
    pub use gpm::signal::unix::{Signal, SignalKind, signal};
}
