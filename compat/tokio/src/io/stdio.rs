//! Standard input, output and error.

use super::wrap::*;

/// The handle that [`stdin`] gives.
pub struct Stdin(gpm::io::Stdin);

/// The handle that [`stdout`] gives.
pub struct Stdout(gpm::io::Stdout);

/// The handle that [`stderr`] gives.
pub struct Stderr(gpm::io::Stderr);

debug!(Stdin, Stdout, Stderr);
descriptor!(Stdin, Stdout, Stderr);
async_read!(Stdin);
async_write!(Stdout, Stderr; vectored: false);

/// Standard input. A single read is cancel-safe, and shutdown does not wait for it.
pub fn stdin() -> Stdin {
    Stdin(gpm::io::stdin())
}

/// Standard output. [`gpm::io::stdout`] tells when a write reaches the kernel.
pub fn stdout() -> Stdout {
    Stdout(gpm::io::stdout())
}

/// Standard error. It behaves as [`stdout`] does.
pub fn stderr() -> Stderr {
    Stderr(gpm::io::stderr())
}
