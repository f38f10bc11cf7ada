//! An open file.
//!
//! A job on the pool outlives a cancelled call, and the next call must not be confused by it:
//!
//! - Reads, writes and seeks take turns at the [`Cursor`], which can undo a read or a seek.
//!   A FIFO or a terminal has no position, so its writes take turns apart from its reads.
//! - The [`Writer`] knows whose write has landed.
//! - [`Changes`] has the cancelled calls that change the file without using the cursor.
//!
//! While none of them has anything left over, a call is tried inline, and takes no turn.

mod changes;
mod cursor;
mod descriptor;
mod positional;
mod stream;

use std::fs::{self, FileTimes, Metadata, Permissions};
use std::io::Seek;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;
use std::{fmt, io};

use self::changes::Changes;
use self::cursor::Cursor;
use self::descriptor::Descriptor;
use super::{OpenOptions, run};
use crate::io::pooled::{Shared, Writer};
use crate::task::JoinHandle;

/// The same as Tokio's, so that an append that is one system call there is one here.
const DEFAULT_MAX_BUF_SIZE: usize = 2 << 20;

/// An open file. It belongs to no runtime: each call uses the current one.
///
/// A write that has returned has reached the kernel, and one that fails says so itself, so there is
/// no need to flush. Most writes are a trip to the blocking pool: put a
/// [`BufWriter`](crate::io::BufWriter) around many small ones.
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
/// # Cancel safety
///
/// A single read or seek is cancel-safe: the next call finds the cursor where it was.
///
/// A write is not quite: its bytes may still land, once, and before any later call on this `File`.
/// `flush` waits for that, and gives its error. If the very next call is a write that starts with
/// the same bytes, those that have landed count for it, as if the cancelled write had done nothing.
/// So a retry repeats no byte. Flush first if they have to land anew, as after another handle has
/// cut the file short or moved the cursor.
///
/// # Both directions at once
///
/// On a FIFO, a terminal or anything else that cannot seek, reads and writes do not wait for each
/// other, so the file can be split. One with a cursor serves one call at a time: a read between two
/// polls of a write cancels that write. Use [`read_at`](Self::read_at) and
/// [`write_at`](Self::write_at) side by side instead.
pub struct File {
    file: Arc<Descriptor>,
    cursor: Shared<Cursor>,
    /// A read or a seek. It leaves its outcome in the cursor.
    job: Option<JoinHandle<io::Result<()>>>,
    /// Whether the cursor has such an outcome, or may get one.
    may_have_outcome: bool,
    writer: Writer,
    /// Where writes take turns if the file cannot seek. It is set before the cursor is first lent.
    outlet: OnceLock<Option<Shared<()>>>,
    /// Another call has come since the writer's job, so the next write is not a retry of it.
    is_write_abandoned: AtomicBool,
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
        let file = Arc::new(Descriptor::new(std));
        Self {
            cursor: Shared::new(Cursor::new(Arc::clone(&file))),
            file,
            job: None,
            may_have_outcome: false,
            writer: Writer::default(),
            outlet: OnceLock::new(),
            is_write_abandoned: AtomicBool::new(false),
            changes: Changes::default(),
            max_buf_size: DEFAULT_MAX_BUF_SIZE,
        }
    }

    /// Waits for any cancelled calls, and gives the standard file.
    ///
    /// What a cancelled read took from a FIFO is lost. If this is cancelled, the file is closed.
    pub async fn into_std(self) -> fs::File {
        if self.settle().await.is_err() {
            // There may be no pool any more.
            let _ = self.cursor.borrow().await.undo();
        }
        let inherited = self.file.inherit();
        drop(self);
        inherited.await.expect("the last owner hands the file over")
    }

    /// As [`into_std`](Self::into_std), but gives `self` back if a cancelled call is still running.
    #[allow(clippy::result_large_err, reason = "the signature is Tokio's")]
    pub fn try_into_std(mut self) -> Result<fs::File, Self> {
        let turn = self.cursor.poll_borrow(&Context::from_waker(Waker::noop()));
        let Poll::Ready(mut cursor) = turn else { return Err(self) };
        // Any owner besides `self` and the cursor is a job.
        if Arc::strong_count(&self.file) > 2 || cursor.undo().is_err() {
            return Err(self);
        }
        // A job that has just returned its loan may keep the shelf alive a moment longer.
        drop(cursor.keep());
        let mut inherited = self.file.inherit();
        drop(self);
        Ok(inherited.try_recv().ok().flatten().expect("there is no other owner"))
    }

    /// A second handle to the open file, with the same cursor. Cancel-safe.
    ///
    /// From now on both use the pool for each read and write at the cursor.
    pub async fn try_clone(&self) -> io::Result<Self> {
        self.settle().await?;
        let mut clone = Self::from_std(self.inspect(fs::File::try_clone).await?);
        clone.max_buf_size = self.max_buf_size;
        clone.outlet = self.find_outlet().map(|_| Shared::new(())).into();
        for handle in [self, &clone] {
            handle.file.shares_cursor.store(true, Relaxed);
        }
        Ok(clone)
    }

    /// Waits until the contents and the metadata are on the disk.
    ///
    /// Not cancel-safe: an error is lost, and the system may not report it again.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.inspect(fs::File::sync_all).await
    }

    /// As [`sync_all`](Self::sync_all), without the metadata that reading does not need. Not
    /// cancel-safe either.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.inspect(fs::File::sync_data).await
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

    /// Runs `call` on the pool, after any cancelled writes.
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

    /// Waits for cancelled writes and other changes, but not for a read, which may never end.
    async fn wait_for_writes(&self) {
        if !self.writer.is_idle() {
            self.is_write_abandoned.store(true, Relaxed);
            match self.find_outlet() {
                Some(outlet) => drop(outlet.borrow().await),
                None => drop(self.cursor.borrow().await),
            }
        }
        self.changes.wait().await;
    }

    /// Also undoes a cancelled read or seek, whose outcome a change would make stale.
    async fn settle(&self) -> io::Result<()> {
        self.wait_for_writes().await;
        if self.may_have_moved() {
            let mut cursor = self.cursor.borrow().await;
            if cursor.has_outcome() {
                return run::pooled(move || cursor.undo()).await;
            }
        }
        Ok(())
    }

    /// Whether a cancelled read or seek may have left something to undo.
    fn may_have_moved(&self) -> bool {
        self.may_have_outcome && !self.is_two_way()
    }

    /// Whether it has been found to have no cursor. A call that goes inline never asks.
    fn is_two_way(&self) -> bool {
        matches!(self.outlet.get(), Some(Some(_)))
    }

    /// Asks the kernel for the position, once. That could wait behind a job, so it comes first.
    fn find_outlet(&self) -> Option<&Shared<()>> {
        let find = || {
            let refusal = self.std().stream_position().err()?;
            (refusal.kind() == io::ErrorKind::NotSeekable).then(|| Shared::new(()))
        };
        self.outlet.get_or_init(find).as_ref()
    }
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
