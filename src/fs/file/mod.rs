//! An open file.
//!
//! A call on the pool outlives a future that is cancelled, and the next must not be confused by it:
//!
//! - Writes, reads and seeks go through one [`Queue`]. A FIFO or a terminal has no position, so its
//!   reads have a queue of their own.
//! - The [`Cursor`] keeps the outcome of a read or a seek, and can undo it.
//! - [`Changes`] has the cancelled calls that change the file without using the cursor.
//!
//! While none of them has anything left over, a call is tried inline.

mod changes;
mod cursor;
mod descriptor;
mod positional;
mod read;
mod seek;
mod write;

use std::fs::{self, FileTimes, Metadata, Permissions};
use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::SystemTime;
use std::{fmt, io};

use self::changes::{Changes, Side};
use self::cursor::Cursor;
use self::descriptor::Descriptor;
use super::{OpenOptions, run};
use crate::io::pooled::{LARGEST_CALL, Queue, Ticket, Waiter, Writer, poll_job};
use crate::task::JoinHandle;

/// An open file. It belongs to no runtime: each call uses the current one.
///
/// ```
/// use gpm::fs::File;
/// use gpm::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, SeekFrom};
///
/// # gpm::block_on(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("greeting");
/// let mut file = File::create_new(path).await?;
/// file.write_all(b"hello, world").await?;
/// file.seek(SeekFrom::End(-5)).await?;
/// let mut word = String::new();
/// file.read_to_string(&mut word).await?;
/// assert_eq!(word, "world");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// # Writes
///
/// A write that is pending, or was dropped, has taken nothing. Bytes that a write has reported land
/// once and in order, even if the file is dropped, the runtime shuts down or `main` returns.
///
/// On a local file system a write is made at once: when it returns it has reached the kernel, and
/// it gives its own error. Where it could hold up other tasks it is *written behind*, by the
/// blocking pool, and its error goes to a later write, flush or sync. That is so on a
/// `current_thread` runtime, in a `LocalSet`, with `O_SYNC` or `O_DIRECT`, on a network file system
/// or a device, and on a pipe that lacks room. Flush before another program must see the bytes.
///
/// # Cancel safety
///
/// A single read, write or seek is cancel-safe: the next call finds the cursor where it was.
///
/// # Both directions at once
///
/// The file can be split. On a FIFO, a terminal or anything else that cannot seek, reads and writes
/// do not wait for each other. Elsewhere they take turns at the one cursor;
/// [`read_at`](Self::read_at) and [`write_at`](Self::write_at) do not.
pub struct File {
    file: Arc<Descriptor>,
    writer: Writer,
    /// For reads and seeks. The first of them makes it.
    cursor_waiter: Option<Waiter>,
    /// The last call that uses the [`Cursor`].
    last_at_cursor: Ticket,
    /// The job of the last read.
    job: Option<JoinHandle<()>>,
    /// Whether the cursor has an outcome, or may get one.
    may_have_outcome: bool,
    /// Whether the last call was `start_seek`.
    is_seek_started: AtomicBool,
    changes: Changes,
    max_buf_size: usize,
}

impl File {
    /// Opens a file for reading. Cancel-safe, but for what the peer of a FIFO or a device sees.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().read(true).open(path).await
    }

    /// Opens a file for writing, and creates or empties it. Not cancel-safe: that may still happen.
    pub async fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::options().write(true).create(true).truncate(true).open(path).await
    }

    /// Creates a file for reading and writing, and fails if anything is at the path.
    ///
    /// Not cancel-safe: it may still be created.
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Self::options().read(true).write(true).create_new(true).open(path).await
    }

    /// The same as [`OpenOptions::new`].
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over a file that is open.
    ///
    /// If it is a duplicate, a read or write may block behind one on the original.
    /// [`try_clone`](Self::try_clone) avoids that.
    pub fn from_std(std: fs::File) -> Self {
        Self {
            file: Arc::new(Descriptor::new(std)),
            writer: Writer::default(),
            cursor_waiter: None,
            last_at_cursor: 0,
            job: None,
            may_have_outcome: false,
            is_seek_started: AtomicBool::new(false),
            changes: Changes::default(),
            max_buf_size: LARGEST_CALL,
        }
    }

    /// Waits for the calls in progress, and gives the standard file.
    ///
    /// What a cancelled read took from a FIFO is lost. If this is cancelled, the file is closed.
    pub async fn into_std(self) -> fs::File {
        if self.settle().await.is_err() {
            // There may be no pool any more.
            let _ = self.file.undo();
        }
        let inherited = self.file.inherit();
        drop(self);
        inherited.await.expect("the last owner hands the file over")
    }

    /// As [`into_std`](Self::into_std), but gives `self` back if a call is in progress.
    #[allow(clippy::result_large_err, reason = "the signature is Tokio's")]
    pub fn try_into_std(self) -> Result<fs::File, Self> {
        // Any other owner is a call.
        let is_busy = Arc::strong_count(&self.file) > 1 || self.is_seek_started.load(Relaxed);
        if is_busy || self.file.undo().is_err() {
            return Err(self);
        }
        let mut inherited = self.file.inherit();
        drop(self);
        Ok(inherited.try_recv().ok().flatten().expect("there is no other owner"))
    }

    /// A second handle to the open file, with the same cursor. Cancel-safe.
    ///
    /// From now on both use the pool for each read at the cursor.
    pub async fn try_clone(&self) -> io::Result<Self> {
        self.settle().await?;
        let (std, is_regular) =
            self.inspect(|std| Ok((std.try_clone()?, std.metadata()?.is_file()))).await?;
        let mut clone = Self::from_std(std);
        clone.max_buf_size = self.max_buf_size;
        // A device's read may wait for the very write that would be queued behind it.
        if !clone.file.has_cursor() || is_regular {
            clone.writer = self.writer.clone();
        }
        for handle in [self, &clone] {
            handle.file.shares_cursor.store(true, Relaxed);
        }
        Ok(clone)
    }

    /// Waits until the contents and the metadata are on the disk, or gives the error of a write
    /// that did not get there.
    ///
    /// Cancel-safe: the next sync gives this one's error.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.sync(fs::File::sync_all).await
    }

    /// As [`sync_all`](Self::sync_all), without the metadata that reading does not need.
    /// Cancel-safe too.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync(fs::File::sync_data).await
    }

    /// Describes the file. Cancel-safe.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.inspect(fs::File::metadata).await
    }

    /// Cuts the file short, or extends it with zeros. The cursor stays where it is.
    ///
    /// Not cancel-safe: it may still happen, before any later call.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.settle().await?;
        self.change(move |std| std.set_len(size)).await
    }

    /// Changes the permissions. Not cancel-safe: it may still happen, before any later call.
    pub async fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        self.change(move |std| std.set_permissions(perm)).await
    }

    /// Changes the timestamps. Not cancel-safe: it may still happen, before any later call.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.change(move |std| std.set_times(times)).await
    }

    /// As [`set_times`](Self::set_times), for the time of the last change. Not cancel-safe either.
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    /// The most bytes that one read or write moves. The default is 2 MiB.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }

    /// Sets [`max_buf_size`](Self::max_buf_size), and so bounds the buffers kept for the pool.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(max_buf_size > 0, "`max_buf_size` must be greater than 0");
        self.max_buf_size = max_buf_size;
    }

    pub(super) fn std(&self) -> &fs::File {
        self.file.std()
    }

    async fn sync(&self, sync: fn(&fs::File) -> io::Result<()>) -> io::Result<()> {
        self.wait_for_writes().await;
        let file = Arc::clone(&self.file);
        let synced = run::pooled(move || Ok(file.sync(sync))).await?;
        self.writer.take_error()?;
        synced.inspect_err(|_| self.file.sync_error_was_heard())
    }

    /// Runs `call` on the pool, after the writes so far.
    async fn inspect<R: Send + 'static>(
        &self,
        call: fn(&fs::File) -> io::Result<R>,
    ) -> io::Result<R> {
        self.wait_for_writes().await;
        let file = Arc::clone(&self.file);
        run::pooled(move || call(file.std())).await
    }

    /// As `inspect`, for a call that later ones must not overtake.
    async fn change<R: Send + 'static>(
        &self,
        call: impl FnOnce(&fs::File) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        self.wait_for_writes().await;
        let file = Arc::clone(&self.file);
        self.changes.run(move || call(file.std())).await
    }

    /// Waits for the writes and other changes so far, but not for a read, which may never end.
    async fn wait_for_writes(&self) {
        self.is_seek_started.store(false, Relaxed);
        wait_through(self.writer.queue(), self.writer.queue().last_binding()).await;
        self.changes.wait().await;
    }

    /// Also undoes a cancelled read or seek, whose outcome a change would make stale.
    async fn settle(&self) -> io::Result<()> {
        self.wait_for_writes().await;
        if self.may_have_outcome && self.file.has_cursor() {
            wait_through(self.writer.queue(), self.last_at_cursor).await;
            if self.file.cursor.lock().has_outcome() {
                let file = Arc::clone(&self.file);
                return run::pooled(move || file.undo()).await;
            }
        }
        Ok(())
    }

    /// Waits until no call of this handle's uses the [`Cursor`], or the pool refuses its last read.
    fn poll_cursor(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.file.has_cursor() {
            ready!(self.changes.poll_wait(Side::Read, cx));
        }
        ready!(poll_job(&mut self.job, cx))?;
        if let Some(waiter) = &mut self.cursor_waiter {
            ready!(waiter.poll_through(cx, self.last_at_cursor));
        }
        Poll::Ready(Ok(()))
    }

    fn cursor_waiter(&mut self) -> &mut Waiter {
        self.cursor_waiter.get_or_insert_with(|| {
            let shared = self.file.has_cursor().then(|| Arc::clone(self.writer.queue()));
            Waiter::new(shared.unwrap_or_default())
        })
    }
}

async fn wait_through(queue: &Arc<Queue>, ticket: Ticket) {
    let mut waiter = Waiter::new(Arc::clone(queue));
    poll_fn(|cx| waiter.poll_through(cx, ticket)).await;
}

impl From<fs::File> for File {
    fn from(std: fs::File) -> Self {
        Self::from_std(std)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("std", self.std()).finish()
    }
}
