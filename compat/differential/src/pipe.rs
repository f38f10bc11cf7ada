//! Pipes, FIFOs, a child's pipes and stdout.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::process::Stdio;
use std::thread;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::stdio::dup2_stdout;
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::net::unix::pipe::{self, Receiver, Sender};
use tokio::process::Command;

use crate::cancel::retry;
use crate::ends::{Sink, Source};
use crate::outcome::{kind, note};
use crate::program::Line;
use crate::stage::Stage;
use crate::stream::{Pattern, Writer, connect, digest};

fn one_way(
    scene: Line,
    stage: &mut Stage,
    sink: impl Sink + 'static,
    source: impl Source + 'static,
) {
    connect(scene, stage, (scene.one("writer"), sink), (scene.one("reader"), source));
}

pub fn pipe(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let (sink, source) = pipe::pipe()?;
    one_way(scene, stage, sink, source);
    Ok(())
}

/// Each end is a `File`, but for the one that `polled` names.
pub fn fifo(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let path = scene.path();
    mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
    // While this is open, opening one end does not wait for the other.
    let _both = File::options().read(true).write(true).open(&path)?;
    let (sink, source) = (File::options().write(true).open(&path)?, File::open(&path)?);
    let file = tokio::fs::File::from_std;
    match scene.word("polled") {
        "writer" => one_way(scene, stage, Sender::from_file(sink)?, file(source)),
        "reader" => one_way(scene, stage, file(sink), Receiver::from_file(source)?),
        _ => one_way(scene, stage, file(sink), file(source)),
    }
    Ok(())
}

pub fn child(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let mut child = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    one_way(scene, stage, child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let waiter = scene.one("waiter");
    stage.actor(waiter, async move {
        note(waiter, "status", kind(retry!(waiter, child.wait())));
        note(waiter, "status again", kind(child.try_wait()));
    });
    Ok(())
}

/// Each writer has a handle of its own, and only the order of its own bytes is promised.
/// A program has at most one such scene.
pub fn stdout(scene: Line, stage: &mut Stage) -> io::Result<()> {
    let collect: Box<dyn FnOnce() -> io::Result<Vec<u8>> + Send> = if scene.flag("pipe") {
        let (mut source, sink) = io::pipe()?;
        dup2_stdout(sink)?;
        let reader = thread::spawn(move || {
            let mut bytes = Vec::new();
            source.read_to_end(&mut bytes).map(|_| bytes)
        });
        Box::new(|| reader.join().unwrap())
    } else {
        dup2_stdout(File::create(scene.path())?)?;
        Box::new(|| fs::read(scene.path()))
    };
    for (id, actor) in (0..).zip(scene.all("writer")) {
        stage.actor(actor, async move {
            let mut writer = Writer::new(actor, tokio::io::stdout());
            writer.pattern = Pattern::of_writer(id);
            for step in actor.steps() {
                note(step, "wrote", kind(print(step, &mut writer).await));
            }
            // Without this, Tokio may lose the last write at shutdown.
            note(actor, "flushed", kind(writer.sink.flush().await));
        });
    }
    stage.afterwards(move || {
        dup2_stdout(File::create("/dev/null").unwrap()).unwrap();
        let all = collect().unwrap();
        for (id, actor) in (0..).zip(scene.all("writer")) {
            let pattern = Pattern::of_writer(id);
            let own: Vec<_> = all.iter().copied().filter(|&byte| pattern.owns(byte)).collect();
            note(actor, "printed", digest(&own));
        }
    });
    Ok(())
}

/// What the standard library prints after a flush comes after what was flushed.
async fn print(step: Line, writer: &mut Writer<Stdout>) -> io::Result<()> {
    if step.name != "print" {
        return writer.step(step).await;
    }
    retry!(step, writer.sink.flush())?;
    io::stdout().write_all(&writer.pattern.next(step.count("len")))?;
    io::stdout().flush()
}
