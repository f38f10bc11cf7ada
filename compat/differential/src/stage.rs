//! The runtimes, and where on them each actor runs.
//!
//! Each runtime has a thread in `block_on` until every actor is done. So an actor can use a
//! resource of any runtime.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::future::{BoxFuture, join, join_all};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Barrier;
use tokio::task::{self, LocalSet};

use crate::outcome::note;
use crate::program::Line;

pub type Actor = (Line, BoxFuture<'static, ()>);
type Job = Box<dyn FnOnce() + Send>;

pub struct Stage {
    runtimes: Vec<(Line, Arc<Runtime>, Vec<Actor>)>,
    threads: Vec<Job>,
    afterwards: Vec<Job>,
}

impl Stage {
    pub fn new(program: Line) -> Self {
        let lines = program.at_least_one("runtime").into_iter();
        let runtimes = lines.map(|line| (line, Arc::new(build(line)), Vec::new())).collect();
        Self { runtimes, threads: Vec::new(), afterwards: Vec::new() }
    }

    fn index(&self, line: Line) -> usize {
        line.count("on") % self.runtimes.len()
    }

    /// The runtime that the line's `on` names.
    pub fn runtime(&self, line: Line) -> Arc<Runtime> {
        self.runtimes[self.index(line)].1.clone()
    }

    pub fn actor(&mut self, line: Line, future: impl Future<Output = ()> + Send + 'static) {
        let index = self.index(line);
        self.runtimes[index].2.push((line, Box::pin(future)));
    }

    /// Runs `job` beside the actors, outside any runtime.
    pub fn thread(&mut self, job: impl FnOnce() + Send + 'static) {
        self.threads.push(Box::new(job));
    }

    /// Runs `job` once every runtime has shut down.
    pub fn afterwards(&mut self, job: impl FnOnce() + Send + 'static) {
        self.afterwards.push(Box::new(job));
    }

    pub fn run(self) {
        let all_done = &Barrier::new(self.runtimes.len());
        let serve = |(line, runtime, actors): (Line, Arc<Runtime>, _)| -> Box<dyn FnOnce() + Send> {
            Box::new(move || {
                runtime.block_on(async {
                    perform(actors).await;
                    all_done.wait().await;
                });
                shut_down(line, Arc::into_inner(runtime).unwrap());
            })
        };
        thread::scope(|scope| {
            for job in self.threads {
                scope.spawn(job);
            }
            for runtime in self.runtimes {
                scope.spawn(serve(runtime));
            }
        });
        self.afterwards.into_iter().for_each(|job| job());
    }
}

/// With no `workers`, a one-thread runtime.
pub fn build(line: Line) -> Runtime {
    match line.count("workers") {
        0 => Builder::new_current_thread().enable_all().build(),
        workers => Builder::new_multi_thread().worker_threads(workers).enable_all().build(),
    }
    .unwrap()
}

/// With no `timeout`, by dropping it. Either way it waits for its threads.
pub fn shut_down(line: Line, runtime: Runtime) {
    if line.flag("timeout") {
        runtime.shutdown_timeout(Duration::from_secs(3600));
    }
}

/// Runs each actor where its `in` says. Those with none are joined in the caller's future.
pub async fn perform(actors: Vec<Actor>) {
    let (mut joined, mut spawned, mut set) = (Vec::new(), Vec::new(), None);
    for (line, future) in actors {
        let future = async move {
            future.await;
            note(line, "done", ());
        };
        match line.word("in") {
            "" => joined.push(future),
            "task" => spawned.push(task::spawn(future)),
            "local" => spawned.push(set.get_or_insert_with(LocalSet::new).spawn_local(future)),
            "pool" => spawned.push(task::spawn_blocking(|| Handle::current().block_on(future))),
            place => panic!("no such place: {place}"),
        }
    }
    let all = join(join_all(joined), join_all(spawned));
    let (_, results) = match set {
        Some(set) => set.run_until(all).await,
        None => all.await,
    };
    results.into_iter().for_each(Result::unwrap);
}
