//! Spawning, joining and aborting, alone and in a `JoinSet`.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};

use crate::cancel::{pause, retry};
use crate::outcome::note;
use crate::program::Line;
use crate::stage::Stage;

/// A task's future, which holds `alive` until it is dropped.
async fn body(step: Line, alive: Arc<()>) -> usize {
    let _alive = alive;
    pause(step.word("hold")).await;
    match step.word("then") {
        "panic" => resume_unwind(Box::new(step.number)),
        "wait" => pending().await,
        "spin" => loop {
            task::yield_now().await;
        },
        _ => step.number,
    }
}

fn is_endless(step: Line) -> bool {
    matches!(step.word("then"), "wait" | "spin")
}

fn describe(result: Result<usize, JoinError>) -> String {
    match result.map_err(JoinError::try_into_panic) {
        Ok(value) => format!("gave {value}"),
        Err(Ok(payload)) => format!("panicked with {:?}", payload.downcast_ref::<usize>()),
        Err(Err(_)) => "cancelled".into(),
    }
}

pub fn tasks(scene: Line, stage: &mut Stage) {
    let alive = Arc::new(());
    for actor in scene.steps() {
        let runtimes = actor.steps().map(|step| stage.runtime(step).handle().clone()).collect();
        stage.actor(actor, act(actor, runtimes, alive.clone()));
    }
    stage.afterwards(move || note(scene, "leaked", Arc::strong_count(&alive) - 1));
}

async fn act(actor: Line, runtimes: Vec<Handle>, detached: Arc<()>) {
    let (mut set, alive) = (JoinSet::new(), Arc::new(()));
    let (mut endless, mut results) = (Vec::<AbortHandle>::new(), Vec::new());
    for (step, runtime) in actor.steps().zip(runtimes) {
        match step.name {
            "add" => {
                let future = body(step, alive.clone());
                let task = match step.word("in") {
                    "local" if actor.word("in") == "local" => set.spawn_local(future),
                    "pool" if !is_endless(step) => {
                        set.spawn_blocking_on(|| Handle::current().block_on(future), &runtime)
                    }
                    _ => set.spawn_on(future, &runtime),
                };
                endless.extend(is_endless(step).then_some(task));
            }
            "abort_endless" => endless.drain(..).for_each(|task| task.abort()),
            "join_next" if set.len() > endless.len() => {
                results.extend(retry!(step, set.join_next()).map(describe));
            }
            "join_next" => {}
            "spawn" => spawn_and_join(step, &runtime).await,
            "detach" => drop(runtime.spawn(body(step, detached.clone()))),
            _ => step.unknown(),
        }
    }
    match actor.word("end") {
        "shutdown" => set.shutdown().await,
        "drop" => {
            drop(set);
            while Arc::strong_count(&alive) > 1 {
                pause("sleep").await;
            }
        }
        _ => {
            endless.iter().for_each(AbortHandle::abort);
            while let Some(result) = set.join_next().await {
                results.push(describe(result));
            }
            results.sort();
            note(actor, "joined", results);
        }
    }
    note(actor, "not dropped", Arc::strong_count(&alive) - 1);
}

async fn spawn_and_join(step: Line, runtime: &Handle) {
    let alive = Arc::new(());
    let mut task = runtime.spawn(body(step, alive.clone()));
    pause(step.word("before")).await;
    if step.flag("abort") || is_endless(step) {
        task.abort();
    }
    let result = describe(retry!(step, &mut task));
    // An abort races with a task that ends by itself.
    if is_endless(step) || !step.flag("abort") {
        note(step, "joined", result);
    }
    note(step, "finished and dropped", (task.is_finished(), Arc::strong_count(&alive) == 1));
}
