//! What `#[gpm::main]` and `#[gpm::test]` expand to.

use std::ops::RangeInclusive;
use std::process::{ExitCode, Termination};

use super::block_on::Drives;
use super::context::MainGuard;
use super::{Builder, box_if_large, env};

/// Runs `future` on a new runtime, which is the process's default one meanwhile.
#[track_caller]
pub fn main<F: Future>(mut builder: Builder, future: F) -> F::Output {
    let runtime = builder.build().unwrap_or_else(|error| {
        eprintln!("gpm cannot start: {error}");
        std::process::exit(1)
    });
    let _default = MainGuard::new(runtime.handle());
    box_if_large!(future: F, Box::pin => runtime.handle.block_on_unboxed(Drives::First, future))
}

/// Runs `future` on a new runtime that no other test can reach.
#[track_caller]
pub fn test<F: Future>(mut builder: Builder, future: F) -> F::Output {
    let runtime = builder.build().unwrap_or_else(|error| panic!("gpm cannot start: {error}"));
    box_if_large!(future: F, Box::pin => runtime.handle.block_on_unboxed(Drives::First, future))
}

/// Runs a test once for each seed, or only for `GPM_SEED`, and names the seed that fails.
#[track_caller]
pub fn seeded<F>(
    mut builder: Builder,
    seeds: RangeInclusive<u64>,
    mut body: impl FnMut() -> F,
) -> ExitCode
where
    F: Future<Output: Termination>,
{
    /// Also speaks when the test panics.
    struct Blame(u64);
    impl Drop for Blame {
        fn drop(&mut self) {
            eprintln!("gpm: seed {0} failed; replay it with GPM_SEED={0}", self.0);
        }
    }

    let chosen = env::seed().unwrap_or_else(|error| panic!("gpm cannot start: {error}"));
    for seed in chosen.map_or(seeds, |seed| seed..=seed) {
        let blame = Blame(seed);
        let code = test(builder.seed(seed).clone(), body()).report();
        if code != ExitCode::SUCCESS {
            return code;
        }
        std::mem::forget(blame);
    }
    ExitCode::SUCCESS
}
