//! How long each P has been at work. It is written only when a P goes idle or leaves idle.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// One P's use so far, from [`Handle::usage`](crate::runtime::Handle::usage).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// The time for which a thread has had it, to run tasks or to look for them.
    pub busy: Duration,
    /// Times that it went idle.
    pub parks: u64,
    /// Whether it is idle now.
    pub is_parked: bool,
}

/// The lock is std's even under loom, to which it would only add interleavings.
#[derive(Default)]
pub(super) struct Timesheet(Mutex<Sheet>);

#[derive(Default)]
struct Sheet {
    /// Without the stretch in progress.
    usage: Usage,
    since: Option<Instant>,
    is_closed: bool,
}

impl Timesheet {
    fn lock(&self) -> MutexGuard<'_, Sheet> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end_stretch(&self) -> MutexGuard<'_, Sheet> {
        let mut sheet = self.lock();
        if let Some(since) = sheet.since.take() {
            sheet.usage.busy += since.elapsed();
        }
        sheet
    }

    pub(super) fn start(&self) {
        let mut sheet = self.lock();
        if !sheet.is_closed {
            sheet.usage.is_parked = false;
            sheet.since.get_or_insert_with(Instant::now);
        }
    }

    /// For a `current_thread` runtime whose `block_on` returns.
    pub(super) fn stop(&self) {
        drop(self.end_stretch());
    }

    pub(super) fn park(&self) {
        let mut sheet = self.end_stretch();
        if !sheet.usage.is_parked && !sheet.is_closed {
            sheet.usage.is_parked = true;
            sheet.usage.parks += 1;
        }
    }

    pub(super) fn close(&self) {
        let mut sheet = self.end_stretch();
        sheet.usage.is_parked = false;
        sheet.is_closed = true;
    }

    pub(super) fn read(&self) -> Usage {
        let sheet = self.lock();
        let in_progress = sheet.since.map_or(Duration::ZERO, |since| since.elapsed());
        Usage { busy: sheet.usage.busy + in_progress, ..sheet.usage }
    }
}
