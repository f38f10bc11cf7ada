//! Reading and writing at an offset.

use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;

use super::{Descriptor, File};
use crate::fs::{os, run};
use crate::io::pooled::{self, Buffer, job_failure, uninterrupted};
use crate::runtime::Handle;

/// These take `&self`, and many can run at once. They leave the cursor alone, except on Windows.
impl File {
    /// Reads from `offset`, and gives the number of bytes. Zero is the end of the file.
    ///
    /// It fills `buf`, up to [`max_buf_size`](Self::max_buf_size), unless a regular file ends
    /// first. Cancel-safe.
    pub async fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        check(offset)?;
        let wanted = buf.len().min(self.max_buf_size);
        self.wait_for_writes().await;
        run::allowance().await;
        let buf = &mut buf[..wanted];
        match self.read_inline_at(buf, offset) {
            Some(result) => pooled::charged(result),
            None => read_pooled_at(Arc::clone(&self.file), buf, offset).await,
        }
    }

    /// `None` also if the cache ends before the file does.
    fn read_inline_at(&self, buf: &mut [u8], offset: u64) -> Option<io::Result<usize>> {
        let read = |buf: &mut [u8], offset| self.file.traits().read(self.std(), buf, Some(offset));
        match read(buf, offset)? {
            Ok(count) if (1..buf.len()).contains(&count) && self.file.traits().id().is_some() => {
                matches!(read(&mut [0], offset + count as u64)?, Ok(0)).then_some(Ok(count))
            }
            result => Some(result),
        }
    }

    /// Fills `buf` from `offset`, or gives `UnexpectedEof`. Cancel-safe, but for what is in `buf`.
    ///
    /// ```
    /// # gpm::block_on(async {
    /// let file = gpm::fs::File::from_std(tempfile::tempfile()?);
    /// file.write_all_at(b"record", 4096).await?;
    /// let mut part = [0; 4];
    /// file.read_exact_at(&mut part, 4098).await?;
    /// assert_eq!(&part, b"cord");
    /// # std::io::Result::Ok(()) }).unwrap();
    /// ```
    pub async fn read_exact_at(&self, buf: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buf.len() {
            match self.read_at(&mut buf[done..], offset + done as u64).await? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }

    /// Writes at `offset`, and gives the number of bytes that have reached the kernel. On Linux, a
    /// file that was opened to append does so whatever the offset.
    ///
    /// Not cancel-safe: the bytes may still land, once, and before any later call.
    pub async fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<usize> {
        check(offset)?;
        let buf = &buf[..buf.len().min(self.max_buf_size)];
        self.settle().await?;
        run::allowance().await;
        if self.file.is_quick_here() {
            return pooled::charged(uninterrupted(|| os::write_at(self.std(), buf, offset)));
        }
        let parts = [IoSlice::new(buf)];
        if let Some(result) = self.file.traits().write(self.std(), &parts, Some(offset)) {
            return pooled::charged(result);
        }
        let bytes = Buffer::copy_of(&parts);
        self.change(move |std| uninterrupted(|| os::write_at(std, &bytes, offset))).await
    }

    /// Writes all of `buf` at `offset`.
    ///
    /// Not cancel-safe: any part from its start may land, once, and before any later call.
    pub async fn write_all_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buf.len() {
            match self.write_at(&buf[done..], offset + done as u64).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

async fn read_pooled_at(file: Arc<Descriptor>, buf: &mut [u8], offset: u64) -> io::Result<usize> {
    let (wanted, alignment) = (buf.len(), Buffer::alignment_of(buf));
    let read = move || {
        let mut bytes = Buffer::default();
        bytes.resize(wanted, alignment);
        uninterrupted(|| os::read_at(file.std(), &mut bytes, offset)).map(|count| (bytes, count))
    };
    let (bytes, count) = Handle::current().spawn_abandonable(read).await.map_err(job_failure)??;
    buf[..count].copy_from_slice(&bytes[..count]);
    Ok(count)
}

/// The system's offsets are signed, and some negative ones mean the cursor or the end.
fn check(offset: u64) -> io::Result<()> {
    match i64::try_from(offset) {
        Ok(_) => Ok(()),
        Err(_) => Err(io::Error::new(ErrorKind::InvalidInput, "the offset is too large")),
    }
}
