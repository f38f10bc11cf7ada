//! Where cells come from: each thread's [`cache`], then the runtime's [`arena`] of [`page`]s.

#[allow(unsafe_code)]
pub(super) mod arena;
pub(super) mod cache;
mod counts;
#[allow(unsafe_code)]
pub(super) mod page;
mod shard;

#[cfg(all(test, not(gpm_loom)))]
mod tests;
