//! Standard input, output and error.
//!
//! They go through the pool. Making them non-blocking would change them for every process that
//! shares them, and they may be files, which cannot be polled.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures::io::{AsyncRead, AsyncWrite};

use super::pooled::{ReadAhead, Reader, Shared, Writer};

/// A handle to standard input. See [`stdin`].
pub struct Stdin {
    std: io::Stdin,
    reader: Reader,
}

/// A handle to the process's standard input.
///
/// A single read is cancel-safe: what it goes on to get is kept for the next read, on any handle
/// and in any runtime. Until then [`std::io::stdin`] is locked, and does not see those bytes.
/// Shutdown does not wait for a pending read.
///
/// ```no_run
/// use gpm::io::{self, AsyncBufReadExt, BufReader};
///
/// # gpm::block_on(async {
/// let mut name = String::new();
/// BufReader::new(io::stdin()).read_line(&mut name).await?;
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub fn stdin() -> Stdin {
    static SHARED: LazyLock<Shared<ReadAhead>> =
        LazyLock::new(|| Shared::new(ReadAhead::default()));
    Stdin { std: io::stdin(), reader: Reader::new(SHARED.clone()) }
}

impl Stdin {
    /// As [`AsyncRead::poll_read`], into memory that need not be initialised. It gives the part
    /// that it filled.
    pub fn poll_read_uninit<'a>(
        &mut self,
        cx: &mut Context<'_>,
        buf: &'a mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<&'a mut [u8]>> {
        self.reader.poll_read(cx, &os::Input, buf.len(), |bytes| {
            buf[..bytes.len()].write_copy_of_slice(bytes)
        })
    }
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.reader.poll_read(cx, &os::Input, buf.len(), |bytes| {
            buf[..bytes.len()].copy_from_slice(bytes);
            bytes.len()
        })
    }
}

macro_rules! output {
    ($(#[$doc:meta])* $function:ident, $type:ident) => {
        #[doc = concat!("A handle that [`", stringify!($function), "`] gives.")]
        pub struct $type {
            std: io::$type,
            shared: Shared<io::$type>,
            writer: Writer,
        }

        $(#[$doc])*
        pub fn $function() -> $type {
            static SHARED: LazyLock<Shared<io::$type>> =
                LazyLock::new(|| Shared::new(io::$function()));
            $type { std: io::$function(), shared: SHARED.clone(), writer: Writer::default() }
        }

        impl AsyncWrite for $type {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                let Self { shared, writer, .. } = self.get_mut();
                writer.poll_write(cx, shared, buf, |std, bytes| os::write(std.lock(), bytes))
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.writer.poll_flush(cx)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    };
}

output! {
    /// A handle to the process's standard output.
    ///
    /// A write that has returned has reached the kernel, after anything that `print!` had buffered.
    /// Each is a trip to the blocking pool, so put a [`BufWriter`](super::BufWriter) around many
    /// small ones.
    ///
    /// A write is not quite cancel-safe: its bytes may still land, once, and before those of any
    /// later write. `flush` and shutdown wait for that. If the handle's next write starts with the
    /// same bytes, with no `flush` in between, those that have landed count for it, as if the
    /// cancelled write had done nothing.
    ///
    /// ```no_run
    /// use gpm::io::{self, AsyncWriteExt};
    ///
    /// # gpm::block_on(async {
    /// io::stdout().write_all(b"hello\n").await?;
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    stdout, Stdout
}

output! {
    /// A handle to the process's standard error. It behaves as [`stdout`] does.
    stderr, Stderr
}

macro_rules! handles {
    ($($type:ident),+) => {$(
        os::borrow_handle!($type);

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.std.fmt(f)
            }
        }
    )+};
}

handles!(Stdin, Stdout, Stderr);
