//! The functions that take a path. Each is the one of the same name in [`std::fs`].

use std::fs::{self, Metadata, Permissions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::run::{self, on_path};
use crate::sys::nowait;

/// The largest file that [`read`] takes inline: copying it costs about one trip to the pool.
const SMALL_FILE: usize = 256 << 10;

/// Reads a whole file.
///
/// Cancel-safe, except on a FIFO or a device, where it goes on to consume the input.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    if let Some(bytes) = read_inline(path.as_ref()).await {
        return Ok(bytes);
    }
    run::opened(path.as_ref(), |mut file| {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes)
    })
    .await
}

/// Reads a whole file of UTF-8, or gives `InvalidData`. As cancel-safe as [`read`].
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    if let Some(bytes) = read_inline(path.as_ref()).await {
        // This way the error is the same as from the pool.
        return io::read_to_string(&*bytes);
    }
    run::opened(path.as_ref(), io::read_to_string).await
}

async fn read_inline(path: &Path) -> Option<Vec<u8>> {
    run::inline(|| nowait::read_whole(path, SMALL_FILE), Vec::len).await
}

/// Makes `contents` the whole of a file, which is created if need be.
///
/// Not cancel-safe: it may still happen, even after a later write to the path.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let contents = contents.as_ref().to_owned();
    on_path(path.as_ref(), |path| fs::write(path, contents)).await
}

/// Copies a file's contents and permissions, and gives its length.
///
/// Not cancel-safe: it may still happen.
pub async fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<u64> {
    let to = to.as_ref().to_owned();
    on_path(from.as_ref(), |from| fs::copy(from, to)).await
}

/// Moves a file or directory, replacing `to`. Not cancel-safe: it may still happen.
pub async fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let to = to.as_ref().to_owned();
    on_path(from.as_ref(), |from| fs::rename(from, to)).await
}

/// Gives a file a second name. Not cancel-safe: it may still happen.
pub async fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let link = link.as_ref().to_owned();
    on_path(original.as_ref(), |original| fs::hard_link(original, link)).await
}

/// Changes the permissions of a file or directory. Not cancel-safe: it may still happen.
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> io::Result<()> {
    on_path(path.as_ref(), |path| fs::set_permissions(path, perm)).await
}

/// The absolute form of a path, with its symbolic links resolved. Cancel-safe.
pub async fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    on_path(path.as_ref(), fs::canonicalize).await
}

/// Describes what a path leads to, following symbolic links. Cancel-safe.
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    on_path(path.as_ref(), fs::metadata).await
}

/// As [`metadata`], but describes a symbolic link itself. Cancel-safe.
pub async fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    on_path(path.as_ref(), fs::symlink_metadata).await
}

/// The target of a symbolic link. Cancel-safe.
pub async fn read_link(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    on_path(path.as_ref(), fs::read_link).await
}

/// Whether a path leads to anything, or an error if that cannot be told. Cancel-safe.
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    on_path(path.as_ref(), fs::exists).await
}

/// Creates a directory in one that exists. Not cancel-safe: it may still happen.
pub async fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    on_path(path.as_ref(), fs::create_dir).await
}

/// Creates whatever is missing of a directory and its parents.
///
/// Not cancel-safe: it may still happen.
pub async fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    on_path(path.as_ref(), fs::create_dir_all).await
}

/// Removes an empty directory. Not cancel-safe: it may still happen.
pub async fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    on_path(path.as_ref(), fs::remove_dir).await
}

/// Removes a directory and all that is in it, without following symbolic links.
///
/// Not cancel-safe: it may still happen.
pub async fn remove_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    on_path(path.as_ref(), fs::remove_dir_all).await
}

/// Removes a file or a symbolic link. Not cancel-safe: it may still happen.
pub async fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    on_path(path.as_ref(), fs::remove_file).await
}
