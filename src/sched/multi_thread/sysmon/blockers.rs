//! Who blocked: sysmon's record of the polls that hold their thread, from first sight to their end.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::SLICE;
use crate::base::clock::{self, Nanos};
use crate::g::{Id, Label, names};
use crate::sched::multi_thread::p::{LoanId, PSnapshot};
use crate::sched::multi_thread::retaken::Activity;
use crate::sys;

/// A poll that goes on this long is reported without waiting for its end, which may never come.
const STILL_GOING: Nanos = 1_000_000_000;

/// A poll that held its thread for too long. See
/// [`Builder::on_blocking`](crate::runtime::Builder::on_blocking).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockingReport {
    /// The task.
    pub id: Id,
    /// Its name.
    pub name: Option<Arc<str>>,
    /// Where it was spawned.
    pub spawn_site: &'static Location<'static>,
    /// Whether its thread was mostly asleep in the kernel, as opposed to computing.
    pub slept: bool,
    /// How long sysmon saw it last, which is within a few milliseconds of the truth.
    pub duration: Duration,
    /// False in the extra report that a poll gets once it has lasted a second, and if the runtime
    /// shuts down first.
    pub has_ended: bool,
}

/// Where reports of polls longer than `threshold` go. `send` must not block.
pub(crate) struct BlockingWatch {
    pub(crate) threshold: Duration,
    pub(crate) send: Box<dyn Fn(BlockingReport) + Send>,
}

struct Episode {
    task: Label,
    /// Taken at the start, since the name goes with the task.
    name: Option<Arc<str>>,
    since: Nanos,
    /// Looks that found it asleep, less those that found it computing.
    sleepiness: i64,
    /// The part of its time in which no thread of the process ran, not even sysmon.
    frozen: Nanos,
    last_seen: Nanos,
    was_reported: bool,
}

pub(in crate::sched) struct Blockers {
    watch: BlockingWatch,
    episodes: HashMap<LoanId, Episode>,
    /// The time and the process's CPU time after the last looks.
    last_settled: Option<(Nanos, Duration)>,
}

impl Blockers {
    pub(in crate::sched) fn new(watch: BlockingWatch) -> Self {
        Self { watch, episodes: HashMap::new(), last_settled: None }
    }

    /// Notes that a poll first seen at `since` is still going on.
    pub(in crate::sched) fn see(
        &mut self,
        poll: PSnapshot,
        activity: Activity,
        since: Nanos,
        now: Nanos,
    ) {
        let Some(task) = poll.running else { return };
        let episode = self.episodes.entry(poll.loan).or_insert_with(|| Episode {
            task,
            name: names::get(task.id),
            since,
            sleepiness: 0,
            frozen: 0,
            last_seen: now,
            was_reported: false,
        });
        episode.last_seen = now;
        episode.sleepiness += if activity == Activity::Computing { -1 } else { 1 };
    }

    /// Reports the polls that were not seen at `now`, and tells whether any others remain.
    /// At the last look it reports those too.
    pub(in crate::sched) fn settle(&mut self, now: Nanos, is_last_look: bool) -> bool {
        // The OS may have held sysmon up since `now`, for as long as the rest of a poll.
        let after_looks = clock::now();
        let frozen = self.frozen_until(after_looks);
        let BlockingWatch { threshold, send } = &self.watch;
        self.episodes.retain(|_, episode| {
            // A thread that sleeps would not have run anyway.
            episode.frozen += if episode.sleepiness > 0 { 0 } else { frozen };
            let lasted = (after_looks - episode.since).saturating_sub(episode.frozen);
            let has_ended = episode.last_seen != now;
            let is_due =
                has_ended || (is_last_look || lasted >= STILL_GOING) && !episode.was_reported;
            if is_due && lasted >= clock::span(*threshold) {
                episode.was_reported = true;
                send(BlockingReport {
                    id: episode.task.id,
                    name: episode.name.clone(),
                    spawn_site: episode.task.site,
                    slept: episode.sleepiness > 0,
                    duration: Duration::from_nanos(lasted),
                    has_ended,
                });
            }
            !has_ended
        });
        !self.episodes.is_empty()
    }

    /// How long the process has been stopped, or kept from every CPU, since the last call.
    fn frozen_until(&mut self, now: Nanos) -> Nanos {
        let reading = sys::process_cpu_time().map(|cpu_time| (now, cpu_time));
        let last = std::mem::replace(&mut self.last_settled, reading);
        last.zip(reading).map_or(0, |((then, cpu_before), (_, cpu_time))| {
            let used = clock::span(cpu_time.saturating_sub(cpu_before));
            // The kernel adds up the time of a running thread only every few milliseconds.
            Some((now - then).saturating_sub(used)).filter(|&gap| gap > SLICE / 2).unwrap_or(0)
        })
    }
}
