//! Reaps the children that were dropped while they ran.
//!
//! They can outlive any runtime, so each is a [`watch`] of the process. It asks for its child by
//! id: to wait for any child would steal other code's statuses.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Process;
use crate::base::sync::Mutex;
use crate::sched::watch::{self, Checked, Needed};
use crate::sys::PerProcess;

/// Orphans may hold one in this many of the process's descriptors. The rest of them are polled.
const DESCRIPTOR_SHARE: usize = 4;

/// How many they hold. Relaxed: it guards no data.
static DESCRIPTORS: PerProcess<AtomicUsize> = PerProcess::new();

/// A descriptor out of the orphans' share.
struct Share;

impl Share {
    fn take() -> Option<Self> {
        let limit = descriptor_limit()? / DESCRIPTOR_SHARE;
        let one_more = |held| (held < limit).then_some(held + 1);
        DESCRIPTORS.get().fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        DESCRIPTORS.get().fetch_sub(1, Relaxed);
    }
}

/// rustix takes it for granted that this call succeeds, which in a sandbox it may not.
#[allow(unsafe_code)]
fn descriptor_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid, and the call only writes to it.
    let is_known = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) } == 0;
    is_known.then(|| limit.rlim_cur.try_into().unwrap_or(usize::MAX))
}

pub(super) fn adopt(orphan: Process) {
    let (share, exit) = Share::take().and_then(|s| Some((s, orphan.exit_descriptor()?))).unzip();
    let running = Mutex::new(Some((orphan, share)));
    watch::add(exit.map(Arc::new), Needed::UntilDone, move || {
        let mut running = running.lock();
        // This reaps it. An error means that other code has, or that nobody can.
        running.take_if(|(orphan, _)| !matches!(orphan.std.try_wait(), Ok(None)));
        if running.is_some() { Checked::KeepWatching } else { Checked::Done }
    });
}
