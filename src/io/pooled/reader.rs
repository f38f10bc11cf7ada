//! Reads whose bytes are kept if their caller has gone.

use std::io::{self, IoSlice, Read};
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::{Buffer, LARGEST_CALL, Queue, Waiter, poll_job, uninterrupted};
use crate::base::sync::Mutex;
use crate::task::JoinHandle;

/// The outcome of a read that no caller has taken yet.
#[derive(Default)]
pub(crate) struct ReadAhead {
    bytes: Buffer,
    /// An empty range is the end of the stream.
    unread: Option<io::Result<Range<usize>>>,
    /// The source gave less than it was asked for.
    is_short: bool,
}

impl ReadAhead {
    /// Blocks in one read, for what is missing of `wanted` bytes.
    pub(crate) fn fill(&mut self, mut source: impl Read, wanted: usize, alignment: usize) {
        let kept = self.unread.take().and_then(Result::ok).unwrap_or_default();
        self.bytes.copy_within(kept.clone(), 0);
        self.bytes.resize(wanted.max(kept.len()), alignment);
        let count = match uninterrupted(|| source.read(&mut self.bytes[kept.len()..])) {
            Ok(count) => kept.len() + count,
            Err(error) if kept.is_empty() => return self.fail(error),
            // The next read meets the error again.
            Err(_) => kept.len(),
        };
        (self.unread, self.is_short) = (Some(Ok(0..count)), count < wanted);
    }

    pub(crate) fn fail(&mut self, error: io::Error) {
        self.unread = Some(Err(error));
    }

    /// Keeps the start of a read, for `fill` to complete.
    pub(crate) fn keep(&mut self, start: &[IoSlice<'_>]) {
        self.bytes = Buffer::copy_of(start);
        (self.unread, self.is_short) = (Some(Ok(0..self.bytes.len())), false);
    }

    /// Whether it has fewer than `wanted` bytes, though the source may have more.
    pub(crate) fn could_grow_to(&self, wanted: usize) -> bool {
        matches!(&self.unread, Some(Ok(unread)) if unread.len() < wanted && !self.is_short)
    }

    /// Serves a read of up to `wanted` bytes, or gives `None` if it takes a `fill`.
    pub(crate) fn take(&mut self, wanted: usize) -> Option<io::Result<&[u8]>> {
        Some(self.unread.take()?.map(|Range { start, end }| {
            let count = wanted.min(end - start);
            self.unread = (start + count < end).then_some(Ok(start + count..end));
            &self.bytes[start..][..count]
        }))
    }

    /// How far the source is ahead of its readers, or `None` if there is no outcome to take.
    pub(crate) fn lead(&self) -> Option<usize> {
        self.unread.as_ref().map(|unread| unread.as_ref().map_or(0, Range::len))
    }

    pub(crate) fn clear(&mut self) {
        self.unread = None;
    }
}

/// One handle to a stream that has no cursor. Its clones take from the same [`ReadAhead`].
pub(crate) struct Reader {
    ahead: Arc<Mutex<ReadAhead>>,
    waiter: Waiter,
    job: Option<JoinHandle<()>>,
}

impl Reader {
    /// Reads up to `wanted` bytes from `source` on the pool, and lends them to `copy`.
    pub(crate) fn poll_read<R>(
        &mut self,
        cx: &mut Context<'_>,
        source: &(impl Read + Clone + Send + 'static),
        wanted: usize,
        copy: impl FnOnce(&[u8]) -> R,
    ) -> Poll<io::Result<R>> {
        if wanted == 0 {
            return Poll::Ready(Ok(copy(&[])));
        }
        loop {
            ready!(poll_job(&mut self.job, cx))?;
            if let Some(result) = self.ahead.lock().take(wanted) {
                return Poll::Ready(result.map(copy));
            }
            if !self.waiter.queue().is_idle() {
                ready!(self.waiter.poll_earlier(cx, 0));
                continue;
            }
            let (shared, source) = (Arc::clone(&self.ahead), source.clone());
            let fill = move || {
                let mut ahead = shared.lock();
                // Another handle may have queued one at the same moment.
                if ahead.lead().is_none() {
                    let mut own = mem::take(&mut *ahead);
                    drop(ahead);
                    own.fill(source, wanted.min(LARGEST_CALL), 1);
                    *shared.lock() = own;
                }
            };
            self.job = Some(self.waiter.queue().submit_read(fill).1);
        }
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self { ahead: Arc::default(), waiter: Waiter::new(Arc::<Queue>::default()), job: None }
    }
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        let waiter = Waiter::new(Arc::clone(self.waiter.queue()));
        Self { ahead: Arc::clone(&self.ahead), waiter, job: None }
    }
}
