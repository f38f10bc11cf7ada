//! Tokio's API on the gpm runtime.
//!
//! Put in with `[patch.crates-io]`, this crate takes Tokio's place in a program and in all of its
//! libraries. The parts of Tokio that need no runtime are the real ones; the rest is gpm's.

#![deny(unsafe_code)]
#![warn(missing_docs)]

pub mod fs;
pub mod io;
pub mod net;
pub mod process;
pub mod signal;
