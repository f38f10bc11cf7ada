//! Tokio's I/O traits and helpers, standard I/O, and readiness.
//!
//! The traits and most helpers are the real Tokio's. Those that can be ready for ever, such as
//! [`copy`] and [`duplex`], are wrapped so that they spend gpm's budget.

mod budget;
mod copy;
mod memory;
mod stdio;
#[allow(unsafe_code)]
pub(crate) mod uninit;
#[cfg(unix)]
pub mod unix;
pub(crate) mod wrap;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use gpm::io::{Interest, Ready};
pub use real_tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite,
    AsyncWriteExt, BufReader, BufStream, BufWriter, Chain, Join, Lines, ReadBuf, ReadHalf, Split,
    Take, WriteHalf, join, split,
};

pub use copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf};
#[allow(deprecated)]
pub use memory::simplex;
pub use memory::{DuplexStream, Empty, Repeat, SimplexStream, Sink, duplex, empty, repeat, sink};
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
