//! The file's position, and what cancelled reads and seeks have done to it.
//!
//! A job moves the kernel's cursor whether or not anyone still waits for it. So its outcome is kept
//! here. The next call takes that outcome if it is of the same kind, and otherwise undoes it.

use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use super::descriptor::Descriptor;
use crate::io::pooled::ReadAhead;

/// `read`, `seek`, `write` and `undo` may block.
pub(super) struct Cursor {
    file: Arc<Descriptor>,
    ahead: ReadAhead,
    sought: Option<Sought>,
}

struct Sought {
    request: SeekFrom,
    /// The positions before and after.
    moved: io::Result<(u64, u64)>,
}

impl Cursor {
    pub(super) fn new(file: Arc<Descriptor>) -> Self {
        Self { file, ahead: ReadAhead::default(), sought: None }
    }

    pub(super) fn has_outcome(&self) -> bool {
        self.ahead.lead().is_some() || self.sought.is_some()
    }

    pub(super) fn take_read(&mut self, wanted: usize) -> Option<io::Result<&[u8]>> {
        self.ahead.take(wanted)
    }

    pub(super) fn take_seek(&mut self, request: SeekFrom) -> Option<io::Result<u64>> {
        let sought = self.sought.take_if(|sought| sought.request == request)?;
        Some(sought.moved.map(|(_, after)| after))
    }

    /// The caller has found that `take_read` gives `None`.
    pub(super) fn read(&mut self, wanted: usize) -> io::Result<()> {
        self.undo()?;
        self.ahead.fill(self.file.std(), wanted);
        Ok(())
    }

    pub(super) fn seek(&mut self, request: SeekFrom) -> io::Result<()> {
        self.undo()?;
        let mut std = self.file.std();
        let moved = std.stream_position().and_then(|before| Ok((before, std.seek(request)?)));
        self.sought = Some(Sought { request, moved });
        Ok(())
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.undo()?;
        self.file.std().write(bytes)
    }

    /// Puts the kernel's cursor back where the user believes it is.
    pub(super) fn undo(&mut self) -> io::Result<()> {
        let mut std = self.file.std();
        if let Some(Sought { moved: Ok((before, _)), .. }) = self.sought {
            std.seek(SeekFrom::Start(before))?;
        }
        self.sought = None;
        if let Some(lead @ 1..) = self.ahead.lead() {
            match std.seek_relative(-(lead as i64)) {
                // A FIFO cannot take the bytes back, so they stay for the next read.
                Err(error) if error.kind() == io::ErrorKind::NotSeekable => return Ok(()),
                result => result?,
            }
        }
        self.ahead.clear();
        Ok(())
    }
}
