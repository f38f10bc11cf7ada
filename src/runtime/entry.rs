//! What `#[gpm::main]` and `#[gpm::test]` expand to.

use super::context::MainGuard;
use super::{Builder, box_if_large};

/// Runs `future` on a new runtime, which is the process's default one meanwhile.
#[track_caller]
pub fn main<F: Future>(mut builder: Builder, future: F) -> F::Output {
    let runtime = builder.build().unwrap_or_else(|error| {
        eprintln!("gpm cannot start: {error}");
        std::process::exit(1)
    });
    let _default = MainGuard::new(runtime.handle());
    box_if_large!(future: F, Box::pin => runtime.handle.block_on_unboxed(future))
}

/// Runs `future` on a new runtime that no other test can reach.
#[track_caller]
pub fn test<F: Future>(mut builder: Builder, future: F) -> F::Output {
    let runtime = builder.build().unwrap_or_else(|error| panic!("gpm cannot start: {error}"));
    box_if_large!(future: F, Box::pin => runtime.handle.block_on_unboxed(future))
}
