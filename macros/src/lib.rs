//! The procedural macros of `gpm`. Use them through that crate, which re-exports them.

#![forbid(unsafe_code)]

mod expand;
mod options;
mod select;

use expand::Entry;
use proc_macro::TokenStream;

/// Runs an `async fn` on a new runtime, and shuts the runtime down when the function returns.
///
/// While the function runs, its runtime is the process's default one, so plain threads can spawn
/// onto it. If the runtime cannot be built (say `GPM_MAXPROCS` has a bad value), the program prints
/// why and exits with a failure status.
///
/// ```ignore
/// #[gpm::main(procs = 4)]
/// async fn main() -> Result<(), gpm::task::JoinError> {
///     let answer = gpm::spawn(async { 6 * 7 }).await?;
///     println!("{answer}");
///     Ok(())
/// }
/// ```
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `procs = 4` | The number of Ps, from 1 to 1024 | `GPM_MAXPROCS`, else the available CPUs |
/// | `crate = "path"` | Where `gpm` is, if it is renamed or re-exported | `"::gpm"` |
///
/// The body runs on the calling thread, so it need not be `Send`. A function other than `main` may
/// have arguments and generics; each call builds a runtime of its own.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    Entry::Main.expand(options.into(), item.into()).into()
}

/// Makes an `async fn` a test that runs on a runtime of its own.
///
/// The runtime shuts down when the test returns, and never becomes the process's default one.
/// The options are those of [`macro@main`]. Attributes such as `#[should_panic]` work as usual.
///
/// ```ignore
/// #[gpm::test(procs = 1)]
/// async fn a_task_returns_its_value() {
///     assert_eq!(gpm::spawn(async { 7 }).await.unwrap(), 7);
/// }
/// ```
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    Entry::Test.expand(options.into(), item.into()).into()
}

/// The work of `gpm::select!`, which puts its `$crate` before the branches.
#[doc(hidden)]
#[proc_macro]
pub fn select(input: TokenStream) -> TokenStream {
    select::expand(input.into()).into()
}
