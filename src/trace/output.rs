//! The file, which is a whole JSON array after every write.
//!
//! Each write ends with a tail: the slices in progress, the count of dropped events and the closing
//! bracket. The next write starts on top of it. So a process that is killed leaves a file that
//! opens, and that shows the poll it was stuck in. The format's array form is used because viewers
//! accept it even without the bracket, should the kill land in the middle of a write.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use super::event::Event;
use super::json::{self, Encoder};
use super::recording::Recording;

/// Bytes of records in one write: few enough to stay in the CPU's cache.
const PIECE: usize = 128 << 10;

/// Room that is kept for the last record and the bracket.
const ENDING: u64 = 256;

/// What a finished timeline holds, from [`Tracer::stop`](super::Tracer::stop).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceSummary {
    /// Polls, steals and the like that are in the file. A poll and its arrow are one event.
    pub events: u64,
    /// Those that were left out, because the writer fell behind or they found the file full. What
    /// happened after that was not recorded, and is not counted.
    pub dropped_events: u64,
    /// The size of the file.
    pub bytes: u64,
}

/// Opens `path` as an empty timeline. It stays locked, so that no other process truncates it.
pub(super) fn create(path: &Path) -> io::Result<File> {
    // Opening a FIFO only to write would wait for a reader.
    let mut file =
        File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if file.metadata()?.is_file() {
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::new(io::ErrorKind::WouldBlock, "another process records to it"));
        }
        file.set_len(0)?;
    }
    file.rewind()?;
    file.write_all(b"[\n]")?;
    Ok(file)
}

pub(super) struct Output {
    file: File,
    recording: Arc<Recording>,
    encoder: Encoder,
    limit: u64,
    /// Where the tail starts, and where the file ends.
    body: u64,
    end: u64,
    events: u64,
    is_full: bool,
    /// Records that are not yet written, and the events among them.
    piece: Vec<u8>,
    events_in_piece: u64,
    written_tail: Vec<u8>,
    has_failed: bool,
}

impl Output {
    /// `file` comes from [`create`].
    pub(super) fn new(file: File, limit: u64, recording: Arc<Recording>) -> Self {
        Self {
            file,
            encoder: Encoder::new(recording.started),
            recording,
            limit,
            body: 2,
            end: 3,
            events: 0,
            is_full: false,
            piece: Vec::new(),
            events_in_piece: 0,
            written_tail: Vec::new(),
            has_failed: false,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    pub(super) fn summary(&self) -> TraceSummary {
        let dropped_events = self.recording.dropped();
        TraceSummary { events: self.events, dropped_events, bytes: self.end }
    }

    /// Writes what has happened since the last call. After an error, it is only counted.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        let harvest = self.recording.collect();
        let mut result = Ok(());
        for (track, name) in &harvest.tracks {
            self.add(|_, piece| json::track_name(piece, *track, name));
        }
        for chunk in harvest.chunks {
            let fits = |event: &&Event| self.add(|json, piece| json.event(piece, event, false));
            let added = chunk.iter().take_while(fits).count();
            self.events_in_piece += added as u64;
            self.recording.count_dropped((chunk.len() - added) as u64);
            self.recording.free_chunk(chunk);
            if self.piece.len() >= PIECE {
                result = result.and(self.write(&[]));
            }
        }
        result.and(self.write(&harvest.unfinished))
    }

    fn has_room(&self) -> bool {
        self.body + self.piece.len() as u64 + ENDING <= self.limit
    }

    /// Tells whether it fitted. Once one has not, none does, so the timeline ends without gaps.
    fn add(&mut self, encode: impl FnOnce(&mut Encoder, &mut Vec<u8>)) -> bool {
        if !self.is_full {
            let before = self.piece.len();
            encode(&mut self.encoder, &mut self.piece);
            if !self.has_room() {
                self.piece.truncate(before);
                self.is_full = true;
            }
        }
        !self.is_full
    }

    fn write(&mut self, unfinished: &[Event]) -> io::Result<()> {
        let records = self.piece.len();
        for event in unfinished.iter().filter(|_| !self.is_full) {
            self.encoder.event(&mut self.piece, event, true);
        }
        if !self.has_room() {
            self.piece.truncate(records);
        }
        json::ending(&mut self.piece, self.recording.dropped());

        let events = std::mem::take(&mut self.events_in_piece);
        let is_news = records > 0 || self.piece != self.written_tail;
        self.written_tail = self.piece[records..].to_vec();
        let written = if is_news { self.overwrite_tail() } else { Ok(()) };
        self.piece.clear();
        match written {
            Ok(()) => (self.body, self.events) = (self.body + records as u64, self.events + events),
            Err(_) => self.recording.count_dropped(events),
        }
        written.or_else(|error| self.fail(error))
    }

    fn overwrite_tail(&mut self) -> io::Result<()> {
        // Spaces cover what is left of a longer tail.
        let length = self.piece.len().max((self.end - self.body) as usize);
        self.piece.resize(length, b' ');
        self.file.seek(SeekFrom::Start(self.body))?;
        self.file.write_all(&self.piece)?;
        self.end = self.body + length as u64;
        Ok(())
    }

    /// Cuts off what a failed write left, and gives only the first error.
    fn fail(&mut self, error: io::Error) -> io::Result<()> {
        self.is_full = true;
        if std::mem::replace(&mut self.has_failed, true) {
            return Ok(());
        }
        // The last tail fitted, so another probably does. If not, `error` says enough.
        let _ = self.file.set_len(self.end);
        self.written_tail.clear();
        let _ = self.write(&[]);
        Err(error)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        let _ = self.file.unlock();
    }
}
