//! The timeline: what ran where and when, as Chrome trace JSON.
//!
//! As in Go, a process records one timeline, with all its runtimes in it. Each thread notes events
//! in a [`lane`] of its own. The [`tracer`]'s thread collects them from the [`recording`], and
//! appends them to the [`output`] as [`json`]. Callers ask [`is_on`] first, which is all that they
//! pay while nobody records.

mod event;
mod json;
mod lane;
mod output;
mod recording;
mod tracer;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

pub(crate) use event::{Origin, Proc, Task, What};
pub(crate) use lane::{Slice, declare, hand_off, mark, open, origin};
pub use output::TraceSummary;
pub use tracer::Tracer;
pub(crate) use tracer::{flush, record_until_exit};

static IS_ON: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));

#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}
