//! Reads and writes on a blocking descriptor, made on the pool and safe to cancel.
//!
//! A job cannot be stopped, so it may outlive its future, and even the value that started it.
//! Three parts keep that harmless:
//!
//! - The descriptor is [`Shared`], and a job holds it as a [`Loan`]. So jobs run one at a time, in
//!   the order they began, and those who wait for their turn take no thread.
//! - A read goes into a [`ReadAhead`] that is kept with the descriptor, for whoever reads next.
//! - A [`Writer`] keeps the bytes of its write, and credits only a caller who offers those bytes.

use std::future::poll_fn;
use std::io::{self, IoSlice, Read};
use std::ops::{Deref, DerefMut, Range};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use slab::Slab;

use crate::base::sync::Mutex;
use crate::base::wake_all;
use crate::runtime::Handle;
use crate::task::{JoinError, JoinHandle, spawn_blocking};

/// Bytes in one job: enough to hide the trip to the pool, few enough to stay in the cache.
const LARGEST_JOB: usize = 256 << 10;

/// One user's handle to a value that is lent to one user at a time.
pub(crate) struct Shared<T> {
    shelf: Arc<Mutex<Shelf<T>>>,
    /// This handle's entry in `waiters`.
    key: Option<usize>,
}

struct Shelf<T> {
    value: Option<T>,
    waiters: Slab<Option<Waker>>,
}

/// Dropping it gives the value back, so a job that is cancelled before it runs does too.
pub(crate) struct Loan<T> {
    shelf: Arc<Mutex<Shelf<T>>>,
    value: Option<T>,
}

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        let shelf = Shelf { value: Some(value), waiters: Slab::new() };
        Self { shelf: Arc::new(Mutex::new(shelf)), key: None }
    }

    pub(crate) fn poll_borrow(&mut self, cx: &Context<'_>) -> Poll<Loan<T>> {
        // Declared before the guard: cloning and dropping a waker are user code.
        let mut waker = Some(cx.waker().clone());
        let mut shelf = self.shelf.lock();
        if let value @ Some(_) = shelf.value.take() {
            return Poll::Ready(Loan { shelf: Arc::clone(&self.shelf), value });
        }
        let key = *self.key.get_or_insert_with(|| shelf.waiters.insert(None));
        std::mem::swap(&mut shelf.waiters[key], &mut waker);
        Poll::Pending
    }

    /// As `poll_borrow`, for any number of callers at once.
    pub(crate) async fn borrow(&self) -> Loan<T> {
        let mut own = self.clone();
        poll_fn(|cx| own.poll_borrow(cx)).await
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { shelf: Arc::clone(&self.shelf), key: None }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        let waker = self.key.map(|key| self.shelf.lock().waiters.remove(key));
        drop(waker);
    }
}

impl<T> Loan<T> {
    /// Takes the value for good. Nobody may borrow it again.
    pub(crate) fn keep(mut self) -> T {
        self.value.take().expect("the value is there until the drop")
    }
}

impl<T> Deref for Loan<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("the value is there until the drop")
    }
}

impl<T> DerefMut for Loan<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("the value is there until the drop")
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        let mut shelf = self.shelf.lock();
        shelf.value = self.value.take();
        // All are woken, because any one of them may have been cancelled.
        let mut woken = shelf.waiters.iter_mut().filter_map(|(_, waker)| waker.take()).collect();
        drop(shelf);
        wake_all(&mut woken);
    }
}

/// The outcome of a read that no caller has taken yet.
#[derive(Default)]
pub(crate) struct ReadAhead {
    bytes: Vec<u8>,
    /// An empty range is the end of the stream.
    unread: Option<io::Result<Range<usize>>>,
}

impl ReadAhead {
    /// Blocks for up to `wanted` bytes. The caller has found that `take` gives `None`.
    pub(crate) fn fill(&mut self, mut source: impl Read, wanted: usize) {
        self.bytes.resize(wanted.min(LARGEST_JOB), 0);
        self.unread = Some(uninterrupted(|| source.read(&mut self.bytes)).map(|count| 0..count));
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

/// Reads from a stream that may never answer, so shutdown does not wait for them.
pub(crate) struct Reader {
    ahead: Shared<ReadAhead>,
    job: Option<JoinHandle<()>>,
}

impl Reader {
    pub(crate) fn new(ahead: Shared<ReadAhead>) -> Self {
        Self { ahead, job: None }
    }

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
            let mut ahead = ready!(self.ahead.poll_borrow(cx));
            if let Some(result) = ahead.take(wanted) {
                return Poll::Ready(result.map(copy));
            }
            let source = source.clone();
            let fill = move || ahead.fill(source, wanted);
            self.job = Some(Handle::current().spawn_abandonable(fill));
        }
    }
}

/// Writes that are reported only once the kernel has taken them.
#[derive(Default)]
pub(crate) struct Writer {
    job: Option<JoinHandle<(Vec<u8>, io::Result<usize>)>>,
    /// The last job's buffer.
    bytes: Vec<u8>,
}

impl Writer {
    /// Writes some of `buf` by calling `write` on the pool.
    pub(crate) fn poll_write<T: Send + 'static>(
        &mut self,
        cx: &mut Context<'_>,
        shared: &mut Shared<T>,
        buf: &[u8],
        write: fn(&mut T, &[u8]) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, shared, &[IoSlice::new(buf)], LARGEST_JOB, write)
    }

    /// As `poll_write`, for up to `limit` bytes of `bufs`.
    ///
    /// `poll_write` cannot tell a caller who polls again from a new one after a cancellation, and
    /// the address is no guide, since a buffer may move as it grows. So the contents decide. If
    /// `bufs` start with the bytes written, the stream is just as if the cancelled write had done
    /// nothing and this one had made them. To write them again instead would repeat the bytes of
    /// every `BufWriter` whose flush was cancelled.
    pub(crate) fn poll_write_vectored<T: Send + 'static>(
        &mut self,
        cx: &mut Context<'_>,
        shared: &mut Shared<T>,
        bufs: &[IoSlice<'_>],
        limit: usize,
        write: impl Fn(&mut T, &[u8]) -> io::Result<usize> + Clone + Send + 'static,
    ) -> Poll<io::Result<usize>> {
        if bufs.iter().all(|buf| buf.is_empty()) {
            return Poll::Ready(Ok(0));
        }
        loop {
            if let Some(result) = ready!(self.poll_job(cx))? {
                let concerned = match result {
                    Ok(count @ 1..) => &self.bytes[..count],
                    _ => &self.bytes,
                };
                if starts_with(bufs, concerned) {
                    return Poll::Ready(result);
                }
            }
            let mut loan = ready!(shared.poll_borrow(cx));
            let mut bytes = std::mem::take(&mut self.bytes);
            bytes.clear();
            for buf in bufs {
                bytes.extend_from_slice(&buf[..buf.len().min(limit - bytes.len())]);
            }
            let write = write.clone();
            self.job = Some(spawn_blocking(move || {
                let result = uninterrupted(|| write(&mut loan, &bytes));
                (bytes, result)
            }));
        }
    }

    /// Whether every write has been reported or flushed.
    pub(crate) fn is_idle(&self) -> bool {
        self.job.is_none()
    }

    /// Waits for a cancelled write, and gives its error. No later write is credited with it.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(ready!(self.poll_job(cx))?.transpose().map(drop))
    }

    /// The outer error is the pool's. `None` if there is no job.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<io::Result<usize>>>> {
        let ended = ready!(poll_job(&mut self.job, cx))?;
        Poll::Ready(Ok(ended.map(|(bytes, result)| {
            self.bytes = bytes;
            result
        })))
    }
}

fn starts_with(bufs: &[IoSlice<'_>], prefix: &[u8]) -> bool {
    let unmatched = bufs
        .iter()
        .try_fold(prefix, |rest, buf| rest.strip_prefix(&buf[..buf.len().min(rest.len())]));
    unmatched.is_some_and(<[u8]>::is_empty)
}

/// Waits for `job`, if there is one, and removes it.
pub(crate) fn poll_job<R>(
    job: &mut Option<JoinHandle<R>>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Option<R>>> {
    let Some(running) = job else { return Poll::Ready(Ok(None)) };
    let ended = ready!(Pin::new(running).poll(cx));
    *job = None;
    Poll::Ready(ended.map(Some).map_err(job_failure))
}

/// The error of an I/O call whose job gave no result. Only shutdown cancels such a job.
pub(crate) fn job_failure(error: JoinError) -> io::Error {
    if error.is_aborted() { crate::netpoll::shut_down() } else { error.into() }
}

/// Whether this thread may make a call that seldom waits.
#[expect(dead_code)]
pub(crate) fn may_block() -> bool {
    let runtime = Handle::current();
    !crate::sched::blocking_stalls_tasks()
        && !crate::task::is_in_local_set()
        && (runtime.takes_jobs() || !runtime.sched().is_grace_over())
}

/// Repeats `call` while signals interrupt it.
pub(crate) fn uninterrupted(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
