//! Writing and reading bytes, on anything that carries them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, IoSlice};

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::sync::oneshot;

use crate::cancel::{Attempts, poll_then_drop, retry};
use crate::ends::{Sink, Source};
use crate::outcome::{kind, note};
use crate::program::Line;
use crate::stage::Stage;

/// The bit that `vary` flips after each dropped write, so that the retry has other bytes.
/// Which bytes have it depends on timing, so `digest` ignores it.
const VARIED: u8 = 0x80;
/// The bits that tell apart the writers of one stream.
const WRITER: u8 = 0x70;

/// The bytes of one writer. They depend only on how many it has written.
#[derive(Default)]
pub struct Pattern {
    writer: u8,
    written: usize,
}

impl Pattern {
    pub fn of_writer(writer: u8) -> Self {
        assert!(writer < 8, "too many writers");
        Self { writer: writer << 4, written: 0 }
    }

    pub fn owns(&self, byte: u8) -> bool {
        byte & WRITER == self.writer
    }

    pub fn next(&mut self, len: usize) -> Vec<u8> {
        let byte = |at: usize| ((at as u32).wrapping_mul(0x9e37_79b9) >> 28) as u8 | self.writer;
        let bytes = (self.written..self.written + len).map(byte).collect();
        self.written += len;
        bytes
    }
}

pub fn digest(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    bytes.iter().map(|byte| byte & !VARIED).collect::<Vec<_>>().hash(&mut hasher);
    format!("{} bytes, hash {:08x}", bytes.len(), hasher.finish() as u32)
}

/// An actor that writes, through a `BufWriter` if it has a `buffer`.
///
/// After a dropped write, a step with `flush` flushes before it tries again.
pub struct Writer<W> {
    pub sink: BufWriter<W>,
    pub pattern: Pattern,
    buffered: bool,
}

impl<W: Sink> Writer<W> {
    pub fn new(actor: Line, sink: W) -> Self {
        // With no capacity, each call goes straight through.
        let sink = BufWriter::with_capacity(actor.count("buffer"), sink);
        Self { sink, pattern: Pattern::default(), buffered: actor.flag("buffer") }
    }

    pub async fn step(&mut self, step: Line) -> io::Result<()> {
        match step.name {
            "flush" => return retry!(step, self.sink.flush()),
            "abandon_flush" => {
                return poll_then_drop(step, self.sink.flush()).await.unwrap_or(Ok(()));
            }
            _ => {}
        }
        let mut bytes = self.pattern.next(step.count("len"));
        let mut attempts = Attempts::begin(step).await;
        let mut done = 0;
        while done < bytes.len() {
            let mut rest = &bytes[done..];
            let result = attempts.run(self.write_some(step, &mut rest)).await;
            done = bytes.len() - rest.len();
            if result.transpose()?.is_none() {
                if step.flag("vary") {
                    bytes.iter_mut().for_each(|byte| *byte ^= VARIED);
                }
                if step.flag("flush") {
                    self.sink.flush().await?;
                }
            }
        }
        Ok(())
    }

    /// Moves `rest` past the bytes that were reported as accepted.
    async fn write_some(&mut self, step: Line, rest: &mut &[u8]) -> io::Result<()> {
        let accepted = match step.name {
            "write_all_buf" => return self.sink.write_all_buf(rest).await,
            "write_vectored" => {
                let (head, tail) = rest.split_at(rest.len() / 3);
                self.sink.write_vectored(&[head, &[], tail].map(IoSlice::new)).await?
            }
            "try_write" if !self.buffered => self.sink.get_mut().write_when_ready(rest).await?,
            "write" | "try_write" => self.sink.write(rest).await?,
            _ => step.unknown(),
        };
        assert_ne!(accepted, 0, "a write accepted nothing");
        *rest = &rest[accepted..];
        Ok(())
    }

    pub async fn steps(&mut self, actor: Line) -> io::Result<()> {
        for step in actor.steps() {
            self.step(step).await?;
        }
        Ok(())
    }

    /// Empties the `BufWriter`. With nothing in it, the sink is left unflushed.
    pub async fn unbuffer(&mut self) -> io::Result<&mut W> {
        if !self.sink.buffer().is_empty() {
            self.sink.flush().await?;
        }
        Ok(self.sink.get_mut())
    }

    /// Which write first meets a hang-up depends on timing, but some write must.
    async fn write_until_error(&mut self, actor: Line) -> io::Result<()> {
        self.steps(actor).await?;
        loop {
            self.sink.write_all(&self.pattern.next(16 << 10)).await?;
        }
    }
}

/// Reads the step's `len` bytes, or up to the end.
pub async fn read(step: Line, source: &mut impl Source) -> io::Result<String> {
    let mut buf = vec![0; step.count("len")];
    let mut attempts = Attempts::begin(step).await;
    let mut done = 0;
    while done < buf.len() {
        let mut rest = &mut buf[done..];
        let result = match step.name {
            "read" => attempts.run(source.read(rest)).await,
            "read_buf" => attempts.run(source.read_buf(&mut rest)).await,
            "try_read" => attempts.run(source.read_when_ready(rest)).await,
            _ => step.unknown(),
        };
        match result.transpose()? {
            Some(0) => break,
            Some(len) => done += len,
            None => {}
        }
    }
    Ok(digest(&buf[..done]))
}

/// Adds the two actors of a stream. In a scene with `hang_up`, the reader leaves early.
pub fn connect(
    scene: Line,
    stage: &mut Stage,
    (writer, sink): (Line, impl Sink + 'static),
    (reader, mut source): (Line, impl Source + 'static),
) {
    let (reading, reader_gone) = oneshot::channel::<()>();
    stage.actor(writer, async move {
        let mut sink = Writer::new(writer, sink);
        if scene.flag("hang_up") {
            let error = sink.write_until_error(writer).await.unwrap_err().kind();
            let expected = matches!(error, ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
            return note(writer, "other error", (!expected).then_some(error));
        }
        note(writer, "wrote", kind(sink.steps(writer).await));
        note(writer, "emptied", kind(sink.unbuffer().await).err());
        if writer.flag("shutdown") {
            note(writer, "shutdown", kind(sink.sink.shutdown().await));
            // Only on a socket does a shutdown end the stream with no drop.
            if matches!(scene.name, "tcp" | "unix") {
                _ = reader_gone.await;
            }
        }
    });
    stage.actor(reader, async move {
        for step in reader.steps() {
            note(step, "read", kind(read(step, &mut source).await));
        }
        if !scene.flag("hang_up") {
            let mut rest = Vec::new();
            let result = source.read_to_end(&mut rest).await;
            note(reader, "the rest", kind(result).map(|_| digest(&rest)));
            note(reader, "hang-up", kind(source.hang_up().await));
        }
        drop(reading);
    });
}
