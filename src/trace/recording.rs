//! What the threads of one recording share: its lanes, its tracks and its allowance of memory.

use std::collections::HashMap;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::IS_ON;
use super::event::{Event, Proc, Track};
use super::lane::Lane;
use crate::base::clock::{self, Nanos};
use crate::base::process::Process;
use crate::sys::PerProcess;

/// Events that a lane gets room for at once, so that it seldom touches the shared count.
const CHUNK: usize = 128;

/// Chunks that may wait for the writer: about 20 MB.
const MOST_CHUNKS: usize = 2048;

/// Viewers sort tracks by number, and the Ps belong on top.
const FIRST_THREAD_TRACK: Track = 5000;

static CURRENT: PerProcess<Mutex<Option<Arc<Recording>>>> = PerProcess::new();

/// These locks are `std`'s even in a loom model, since some are in statics.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Recording {
    process: Process,
    pub(super) started: Nanos,
    is_over: AtomicBool,
    chunks: AtomicUsize,
    dropped: AtomicU64,
    lanes: Mutex<Vec<Arc<Lane>>>,
    tracks: Mutex<Tracks>,
}

#[derive(Default)]
struct Tracks {
    of_procs: HashMap<Proc, Track>,
    others: Track,
    /// The names that the writer has yet to collect.
    new: Vec<(Track, String)>,
}

impl Tracks {
    fn next_other(&mut self) -> Track {
        self.others += 1;
        FIRST_THREAD_TRACK + self.others
    }
}

/// What has happened since the last collection.
#[derive(Default)]
pub(super) struct Harvest {
    pub(super) tracks: Vec<(Track, String)>,
    pub(super) chunks: Vec<Vec<Event>>,
    /// The slices in progress, as far as they have come.
    pub(super) unfinished: Vec<Event>,
}

impl Recording {
    fn new() -> Self {
        Self {
            process: Process::current(),
            started: clock::now(),
            is_over: AtomicBool::new(false),
            chunks: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
            lanes: Mutex::default(),
            tracks: Mutex::default(),
        }
    }

    /// Becomes the one that threads record to.
    pub(super) fn begin() -> Arc<Self> {
        let recording = Arc::new(Self::new());
        *lock(CURRENT.get()) = Some(Arc::clone(&recording));
        IS_ON.store(true, Relaxed);
        recording
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        let current = lock(CURRENT.get());
        if current.is_none() {
            // The child of a fork has inherited the flag, but not the recording.
            IS_ON.store(false, Relaxed);
        }
        current.clone()
    }

    /// For when no more can be written. Threads then pay nothing, as with no recording.
    pub(super) fn stop_noting() {
        IS_ON.store(false, Relaxed);
    }

    /// Also lets go of the lanes, each of which holds the recording.
    pub(super) fn end(&self) {
        IS_ON.store(false, Relaxed);
        *lock(CURRENT.get()) = None;
        self.is_over.store(true, Relaxed);
        lock(&self.lanes).clear();
    }

    /// Whether it is the parent's, in the child of a fork. Its locks may be held for good.
    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        self.process.is_ancestor()
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed) || self.is_inherited()
    }

    pub(super) fn add_lane(&self, lane: &Arc<Lane>) {
        let mut lanes = lock(&self.lanes);
        if !self.is_over() {
            lanes.push(Arc::clone(lane));
        }
    }

    pub(super) fn lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.lanes).clone()
    }

    pub(super) fn track_of(&self, p: Proc) -> Track {
        let mut tracks = lock(&self.tracks);
        if let Some(&track) = tracks.of_procs.get(&p) {
            return track;
        }
        let low = tracks.of_procs.len() as Track + 1;
        let track = if low < FIRST_THREAD_TRACK { low } else { tracks.next_other() };
        let name = match p.runtime {
            0 => format!("P{}", p.index),
            earlier => format!("P{} of runtime {}", p.index, earlier + 1),
        };
        tracks.of_procs.insert(p, track);
        tracks.new.push((track, name));
        track
    }

    pub(super) fn new_thread_track(&self, name: &str) -> Track {
        let mut tracks = lock(&self.tracks);
        let track = tracks.next_other();
        tracks.new.push((track, format!("thread {name}")));
        track
    }

    /// `None` if the writer is too far behind.
    pub(super) fn new_chunk(&self) -> Option<Vec<Event>> {
        let one_more = |chunks| (chunks < MOST_CHUNKS).then_some(chunks + 1);
        self.chunks.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Vec::with_capacity(CHUNK))
    }

    pub(super) fn free_chunk(&self, chunk: Vec<Event>) {
        drop(chunk);
        self.chunks.fetch_sub(1, Relaxed);
    }

    pub(super) fn count_dropped(&self, events: u64) {
        self.dropped.fetch_add(events, Relaxed);
    }

    pub(super) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub(super) fn collect(&self) -> Harvest {
        let mut harvest = Harvest::default();
        // Only a lane's own thread adds events, so one whose thread has gone is done with.
        let gone: Vec<_> =
            lock(&self.lanes).extract_if(.., |lane| Arc::strong_count(lane) == 1).collect();
        gone.iter().chain(&self.lanes()).for_each(|lane| lane.collect(&mut harvest));
        // Last, so that every event's track is among them.
        harvest.tracks = mem::take(&mut lock(&self.tracks).new);
        harvest
    }
}

#[cfg(all(test, not(gpm_loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_events_that_wait_for_the_writer_are_bounded() {
        let recording = Recording::new();
        let mut chunks: Vec<_> =
            (0..2 * MOST_CHUNKS).map_while(|_| recording.new_chunk()).collect();
        let bytes = chunks.iter().map(Vec::capacity).sum::<usize>() * size_of::<Event>();
        assert!(bytes < 25 << 20, "{bytes}");
        recording.free_chunk(chunks.pop().unwrap());
        assert!(recording.new_chunk().is_some() && recording.new_chunk().is_none());
    }
}
