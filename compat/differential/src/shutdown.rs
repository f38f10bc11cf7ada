//! A runtime of the scene's own, which shuts down with work in progress while the others run on.

use std::future::pending;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use futures::FutureExt;
use futures::executor::block_on;
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::oneshot;
use tokio::task::{self, LocalSet};

use crate::cancel::pause;
use crate::outcome::{kind, note};
use crate::program::Line;
use crate::socket::LOOPBACK;
use crate::stage::{self, Stage};
use crate::stream::{Pattern, digest};

/// What to look at after the shutdown.
type Check = Box<dyn FnOnce()>;

pub fn shutdown(scene: Line, stage: &mut Stage) {
    stage.thread(move || {
        let (runtime, set) = (stage::build(scene), LocalSet::new());
        let start = |step: Line| match step.name {
            "task" => endless_task(scene, step, &runtime, &set),
            "job" => Ok(running_job(step, &runtime)),
            "unflushed" => unflushed_file(step, &runtime),
            "socket" => orphaned_socket(step, &runtime),
            "accept" if step.flag("unix") => accept_unix(step, &runtime),
            "accept" => accept_tcp(step, &runtime),
            _ => step.unknown(),
        };
        let checks: Vec<_> = scene.steps().map(|step| start(step).unwrap()).collect();
        let handle = runtime.handle().clone();
        {
            let _context = runtime.enter();
            drop(set);
        }
        stage::shut_down(scene, runtime);
        checks.into_iter().for_each(|check| check());
        let late = block_on(handle.spawn(async {}));
        note(scene, "a late task is cancelled", late.is_err_and(|error| error.is_cancelled()));
    });
}

/// Acts as its step's `on_drop` says.
struct Guard {
    step: Line,
    runtime: Handle,
    log: Option<BufWriter<File>>,
    alive: Arc<()>,
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(log) = &mut self.log {
            let flushed = kind(block_on(log.flush()));
            note(self.step, "flushed", (flushed, digest(&fs::read(self.step.path()).unwrap())));
        }
        if self.step.word("on_drop") == "spawn" {
            let alive = self.alive.clone();
            self.runtime.spawn(pending().map(|()| drop(alive)));
        }
    }
}

fn endless_task(scene: Line, step: Line, runtime: &Runtime, set: &LocalSet) -> io::Result<Check> {
    let alive = Arc::new(());
    let mut guard =
        Guard { step, runtime: runtime.handle().clone(), log: None, alive: alive.clone() };
    // In any other shutdown, Tokio may close its pool before it drops the tasks.
    if step.word("on_drop") == "flush" && !scene.flag("workers") && !scene.flag("timeout") {
        let log = guard.log.insert(BufWriter::new(runtime.block_on(File::create(step.path()))?));
        runtime.block_on(log.write_all(&Pattern::default().next(step.count("len"))))?;
    }
    let (started, has_started) = oneshot::channel();
    let future = async move {
        let _guard = guard;
        _ = started.send(());
        match step.word("then") {
            "spin" => loop {
                task::yield_now().await;
            },
            "sleep" => tokio::time::sleep(Duration::from_secs(3600)).await,
            "read" => {
                // A shutdown may fail any of these calls before it cancels the task.
                if let Ok((mut near, _far)) = UnixStream::pair() {
                    _ = near.read_u8().await;
                }
            }
            _ => {}
        }
        pending::<()>().await;
    };
    let task = if step.flag("local") { set.spawn_local(future) } else { runtime.spawn(future) };
    if step.flag("started") {
        set.block_on(runtime, has_started).unwrap();
    }
    Ok(Box::new(move || {
        note(step, "not dropped", Arc::strong_count(&alive) - 1);
        note(step, "cancelled", block_on(task).is_err_and(|error| error.is_cancelled()));
    }))
}

/// A shutdown waits for a blocking job that has started.
fn running_job(step: Line, runtime: &Runtime) -> Check {
    let (started, has_started) = oneshot::channel();
    let job = runtime.spawn_blocking(move || {
        started.send(()).unwrap();
        thread::sleep(Duration::from_millis(step.count("ms") as u64));
    });
    runtime.block_on(has_started).unwrap();
    Box::new(move || note(step, "finished", job.now_or_never().map(|result| result.is_ok())))
}

fn unflushed_file(step: Line, runtime: &Runtime) -> io::Result<Check> {
    let file = runtime.block_on(async {
        let mut file = File::create(step.path()).await?;
        file.write_all(&Pattern::default().next(step.count("len"))).await.map(|()| file)
    })?;
    let kept = step.flag("keep").then_some(file);
    Ok(Box::new(move || {
        note(step, "holds", digest(&fs::read(step.path()).unwrap()));
        drop(kept);
    }))
}

/// A read that waits on another runtime fails when the socket's own runtime goes.
fn orphaned_socket(step: Line, runtime: &Runtime) -> io::Result<Check> {
    let (mut near, far) = runtime.block_on(async { UnixStream::pair() })?;
    let reader = thread::spawn(move || {
        stage::build(step).block_on(async {
            pause(step.word("before")).await;
            near.read_u8().await.is_err()
        })
    });
    Ok(Box::new(move || {
        note(step, "failed", reader.join().unwrap());
        drop(far);
    }))
}

fn accept_tcp(step: Line, runtime: &Runtime) -> io::Result<Check> {
    let listener = runtime.block_on(TcpListener::bind(LOOPBACK))?;
    let client = std::net::TcpStream::connect(listener.local_addr()?)?;
    accept_elsewhere(step, runtime, client, listener.accept())
}

fn accept_unix(step: Line, runtime: &Runtime) -> io::Result<Check> {
    let listener = runtime.block_on(async { UnixListener::bind(step.path()) })?;
    let client = std::os::unix::net::UnixStream::connect(step.path())?;
    accept_elsewhere(step, runtime, client, listener.accept())
}

/// A stream that another runtime accepted outlives the listener's runtime.
fn accept_elsewhere<S: AsyncRead + Send + Unpin + 'static, A: Send>(
    step: Line,
    runtime: &Runtime,
    mut client: impl Write + 'static,
    accept: impl Future<Output = io::Result<(S, A)>> + Send,
) -> io::Result<Check> {
    let other = stage::build(step);
    let (accepted, has_accepted) = oneshot::channel();
    let accept = accept.inspect(|_| accepted.send(()).unwrap());
    let (mut stream, _) = thread::scope(|scope| {
        let acceptor = scope.spawn(|| other.block_on(accept));
        // The listener's runtime must run to report the connection.
        runtime.block_on(has_accepted).unwrap();
        acceptor.join().unwrap()
    })?;
    Ok(Box::new(move || {
        client.write_all(&[7]).unwrap();
        note(step, "read", kind(other.block_on(stream.read_u8())));
    }))
}
