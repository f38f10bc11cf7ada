//! The ways to open a file.

use std::path::Path;
use std::{fs, io};

use super::{File, run};
use crate::sys::nowait;

/// How to open a file. The options are those of [`std::fs::OpenOptions`].
///
/// ```
/// use gpm::fs::OpenOptions;
/// use gpm::io::AsyncWriteExt;
///
/// # gpm::block_on(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("log");
/// let mut log = OpenOptions::new().append(true).create(true).open(path).await?;
/// log.write_all(b"started\n").await?;
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions {
    std: fs::OpenOptions,
    /// The standard options cannot be read back, so these two follow them.
    reads: bool,
    may_do_more: bool,
}

impl OpenOptions {
    /// Options that are all off.
    pub fn new() -> Self {
        Self { std: fs::OpenOptions::new(), reads: false, may_do_more: false }
    }

    /// Allows reading.
    pub fn read(&mut self, read: bool) -> &mut Self {
        self.std.read(read);
        self.reads = read;
        self
    }

    /// Allows writing.
    pub fn write(&mut self, write: bool) -> &mut Self {
        self.set(|std| std.write(write))
    }

    /// Allows writing, and makes each write go to the end of the file.
    pub fn append(&mut self, append: bool) -> &mut Self {
        self.set(|std| std.append(append))
    }

    /// Empties the file. It needs [`write`](Self::write).
    pub fn truncate(&mut self, truncate: bool) -> &mut Self {
        self.set(|std| std.truncate(truncate))
    }

    /// Creates the file if it is missing. It needs [`write`](Self::write) or
    /// [`append`](Self::append).
    pub fn create(&mut self, create: bool) -> &mut Self {
        self.set(|std| std.create(create))
    }

    /// As [`create`](Self::create), but fails if anything is at the path.
    pub fn create_new(&mut self, create_new: bool) -> &mut Self {
        self.set(|std| std.create_new(create_new))
    }

    /// Opens the file at `path`.
    ///
    /// If it is cancelled, the file may still be opened, and so created or emptied, and is then
    /// closed. Where that does no harm it is cancel-safe.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let std = if self.reads && !self.may_do_more {
            open_to_read(path.as_ref()).await
        } else {
            let options = self.std.clone();
            run::on_path(path.as_ref(), move |path| options.open(path).inspect(nowait::learn_mount))
                .await
        };
        std.map(File::from_std)
    }

    /// Sets any option but `read`.
    pub(super) fn set(
        &mut self,
        option: impl FnOnce(&mut fs::OpenOptions) -> &mut fs::OpenOptions,
    ) -> &mut Self {
        option(&mut self.std);
        self.may_do_more = true;
        self
    }
}

async fn open_to_read(path: &Path) -> io::Result<fs::File> {
    match run::inline(|| nowait::open(path), |_| 0).await {
        Some(file) => Ok(file),
        None => run::opened(path, Ok).await,
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(std: fs::OpenOptions) -> Self {
        Self { std, reads: false, may_do_more: true }
    }
}
