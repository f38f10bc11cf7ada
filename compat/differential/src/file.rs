//! Regular files. Each is read back after the shutdown, flushed or not.

use std::io::{self, Seek, SeekFrom};
use std::pin::pin;
use std::time::Duration;

use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::cancel::{poll_then_drop, retry};
use crate::outcome::{kind, note};
use crate::program::Line;
use crate::stage::Stage;
use crate::stream::{self, Pattern, Writer, digest};

async fn create(scene: Line, stage: &mut Stage) -> io::Result<File> {
    std::fs::write(scene.path(), Pattern::of_writer(1).next(scene.count("len")))?;
    stage.afterwards(move || note(scene, "holds", digest(&std::fs::read(scene.path()).unwrap())));
    let mut options = File::options();
    options.read(true).write(true).append(scene.flag("append"));
    if scene.flag("sync") {
        options.custom_flags(rustix::fs::OFlags::DSYNC.bits() as i32);
    }
    let mut file = options.open(scene.path()).await?;
    if scene.flag("max_buf") {
        file.set_max_buf_size(scene.count("max_buf"));
    }
    Ok(file)
}

/// One actor, which has the file to itself.
pub async fn cursor(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let actor = scene.one("user");
    let writer = Writer::new(actor, create(scene, stage).await?);
    let mut user = User { scene, writer, read_ahead: false, shared: false };
    stage.actor(actor, async move {
        for step in actor.steps() {
            note(step, "gave", kind(user.step(step).await));
        }
        user.writer.unbuffer().await.unwrap();
    });
    Ok(())
}

struct User {
    scene: Line,
    writer: Writer<File>,
    /// A dropped read may have left the kernel's cursor ahead of the `File`'s.
    read_ahead: bool,
    /// A dropped query may still hold the file, and then Tokio's `into_std` panics.
    shared: bool,
}

impl User {
    async fn step(&mut self, step: Line) -> io::Result<String> {
        if step.name.contains("write") || step.name.contains("flush") {
            return self.writer.step(step).await.map(|()| String::new());
        }
        let file = self.writer.unbuffer().await?;
        let len = step.count("len") as u64;
        if matches!(step.name, "try_clone" | "into_std") && std::mem::take(&mut self.read_ahead) {
            let position = file.stream_position().await?;
            file.seek(SeekFrom::Start(position)).await?;
        }
        self.shared |= step.flag("drops") && matches!(step.name, "metadata" | "sync" | "try_clone");
        let number = match step.name {
            "read" | "read_buf" => return stream::read(step, file).await,
            // If the read finishes, it is undone.
            "abandon_read" => {
                match poll_then_drop(step, file.read(&mut vec![0; len as usize])).await {
                    Some(read) => _ = file.seek(SeekFrom::Current(-(read? as i64))).await?,
                    None => self.read_ahead = true,
                }
                0
            }
            "abandon_position" => {
                poll_then_drop(step, file.stream_position()).await.transpose().map(|_| 0)?
            }
            "abandon_metadata" => {
                self.shared = true;
                poll_then_drop(step, file.metadata()).await.transpose().map(|_| 0)?
            }
            // After a flush, any other handle sees the bytes.
            "read_back" => {
                retry!(step, file.flush())?;
                return Ok(digest(&std::fs::read(self.scene.path())?));
            }
            "seek" => retry!(step, file.seek(SeekFrom::Start(len)))?,
            "seek_end" => retry!(step, file.seek(SeekFrom::End(len as i64)))?,
            "skip" => file.seek(SeekFrom::Current(len as i64)).await?,
            "position" => retry!(step, file.stream_position())?,
            "set_len" => retry!(step, file.set_len(len)).map(|()| 0)?,
            "metadata" => retry!(step, file.metadata())?.len(),
            "sync" => retry!(step, file.sync_data()).map(|()| 0)?,
            "try_clone" => {
                *file = retry!(step, file.try_clone())?;
                0
            }
            "into_std" if self.shared => 0,
            "into_std" => {
                let spare = File::from_std(std::fs::File::open("/dev/null")?);
                let mut std = std::mem::replace(file, spare).into_std().await;
                let position = std.stream_position()?;
                *file = File::from_std(std);
                position
            }
            _ => step.unknown(),
        };
        Ok(number.to_string())
    }
}

/// The halves of an empty file. The cursor is always at the end, so each read finds nothing.
pub async fn split(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let (mut source, sink) = tokio::io::split(create(scene, stage).await?);
    let (writer, reader) = (scene.one("writer"), scene.one("reader"));
    let write = async move {
        let mut sink = Writer::new(writer, sink);
        note(writer, "wrote", kind(sink.steps(writer).await));
        sink.unbuffer().await.unwrap();
    };
    let read = async move {
        for step in reader.steps() {
            note(step, "read", kind(stream::read(step, &mut source).await));
        }
    };
    stage.actor(writer, keep_polling(write));
    stage.actor(reader, keep_polling(read));
    Ok(())
}

/// Tokio's `File` keeps one waker, so one half can take the other's wake-up.
async fn keep_polling(future: impl Future<Output = ()>) {
    let mut future = pin!(future);
    while timeout(Duration::from_millis(2), &mut future).await.is_err() {}
}

/// A file that refuses writes. Which call says so is not promised, but one must.
pub async fn unwritable(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let file = if scene.flag("full") {
        File::options().write(true).open("/dev/full").await?
    } else {
        drop(create(scene, stage).await?);
        File::open(scene.path()).await?
    };
    let actor = scene.one("writer");
    stage.actor(actor, async move {
        let mut writer = Writer::new(actor, file);
        let result = async {
            writer.steps(actor).await?;
            if actor.flag("metadata") {
                writer.sink.get_ref().metadata().await?;
            }
            writer.sink.flush().await
        };
        note(actor, "wrote", kind(result.await));
    });
    Ok(())
}
