//! The [`futures::io`] traits that gpm's streams implement, their helpers, and standard I/O.
//!
//! ```
//! use gpm::io::{self, AsyncBufReadExt, BufReader};
//!
//! # gpm::block_on(async {
//! let mut line = String::new();
//! BufReader::new(io::Cursor::new("one\ntwo\n")).read_line(&mut line).await?;
//! assert_eq!(line, "one\n");
//! # io::Result::Ok(()) }).unwrap();
//! ```

pub(crate) mod pooled;
mod stdio;
#[cfg(unix)]
pub mod unix;

#[doc(no_inline)]
pub use futures::io::*;

pub use crate::driver::netpoll::{Interest, Ready};
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
