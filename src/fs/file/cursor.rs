//! What cancelled reads and seeks have done to the file's position.
//!
//! A call on the pool moves the kernel's cursor whether or not anyone still waits for it. So its
//! outcome is kept here. The next call takes that outcome if it is of the same kind, and otherwise
//! undoes it.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom};

use crate::io::pooled::ReadAhead;

/// The methods that take the file may block.
#[derive(Default)]
pub(super) struct Cursor {
    pub(super) ahead: ReadAhead,
    tentative: Option<TentativeSeek>,
    /// The outcome of the last seek that stands whether or not anyone waits for it.
    pub(super) sought: Option<io::Result<u64>>,
}

/// A seek that counts only if its caller comes back for it.
struct TentativeSeek {
    request: SeekFrom,
    /// `None` if the file will not tell its position, as `/dev/kmsg` will not.
    before: Option<u64>,
    after: io::Result<u64>,
}

impl Cursor {
    pub(super) fn has_outcome(&self) -> bool {
        self.ahead.lead().is_some() || self.tentative.is_some()
    }

    pub(super) fn take_tentative(&mut self, request: SeekFrom) -> Option<io::Result<u64>> {
        self.tentative.take_if(|seek| seek.request == request).map(|seek| seek.after)
    }

    pub(super) fn read(&mut self, file: &File, wanted: usize, alignment: usize) {
        match self.undo_seek(file) {
            Ok(()) => self.ahead.fill(file, wanted, alignment),
            Err(error) => self.ahead.fail(error),
        }
    }

    pub(super) fn seek(&mut self, mut file: &File, request: SeekFrom) -> io::Result<u64> {
        self.undo_seek(file)?;
        let adjusted = match request {
            SeekFrom::Current(step) => {
                SeekFrom::Current(step.checked_sub(self.lead()).ok_or(ErrorKind::InvalidInput)?)
            }
            absolute => absolute,
        };
        file.seek(adjusted).inspect(|_| self.ahead.clear())
    }

    pub(super) fn seek_tentatively(&mut self, mut file: &File, request: SeekFrom) {
        let mut before = None;
        let after = self.undo_seek(file).and_then(|()| {
            before = file.stream_position().ok().and_then(|at| at.checked_sub_signed(self.lead()));
            self.seek(file, request)
        });
        self.tentative = Some(TentativeSeek { request, before, after });
    }

    /// Puts the kernel's cursor back where the user believes it is.
    pub(super) fn undo(&mut self, mut file: &File) -> io::Result<()> {
        self.undo_seek(file)?;
        if self.lead() > 0 {
            match file.seek_relative(-self.lead()) {
                // A FIFO cannot take the bytes back, so they stay for the next read.
                Err(error) if error.kind() == ErrorKind::NotSeekable => return Ok(()),
                result => result?,
            }
        }
        self.ahead.clear();
        Ok(())
    }

    fn undo_seek(&mut self, mut file: &File) -> io::Result<()> {
        if let Some(TentativeSeek { before: Some(before), after: Ok(_), .. }) = self.tentative {
            file.seek(SeekFrom::Start(before))?;
        }
        self.tentative = None;
        Ok(())
    }

    fn lead(&self) -> i64 {
        self.ahead.lead().unwrap_or(0) as i64
    }
}
