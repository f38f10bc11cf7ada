//! Random trees of tasks that use everything at once. Each task must end, and be dropped once.
//! A seed fixes the actions but not their interleaving.

use crate::support::*;
use fastrand::Rng;
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use gpm::runtime::Runtime;
use gpm::task::{JoinError, block_in_place, spawn_blocking, yield_now};
use gpm::time::{Duration, sleep, timeout};
use std::sync::mpsc;
use std::thread;

#[derive(Clone)]
struct World {
    created: Counter,
    dropped: Counter,
    /// To a plain thread that completes each channel it is sent.
    outside: mpsc::Sender<oneshot::Sender<()>>,
}

impl World {
    fn guard(&self) -> Counted {
        self.created.bump();
        self.dropped.on_drop()
    }

    /// A task's body. Its output holds its seed, to show that outputs are not mixed up.
    fn task(&self, seed: u64, depth: u32) -> BoxFuture<'static, (u64, Counted)> {
        let (world, guard) = (self.clone(), self.guard());
        Box::pin(async move {
            let _guard = guard;
            let mut rng = Rng::with_seed(seed);
            for _ in 0..rng.u32(1..8) {
                match rng.bool() {
                    true if depth > 0 => world.spawn_a_child(&mut rng, depth - 1).await,
                    _ => world.wait_somehow(&mut rng).await,
                }
            }
            (seed, world.guard())
        })
    }

    async fn spawn_a_child(&self, rng: &mut Rng, depth: u32) {
        let seed = rng.u64(..);
        let child = gpm::spawn(self.task(seed, depth));
        if rng.bool() {
            self.wait_somehow(rng).await;
        }
        let result = match rng.u32(..8) {
            0 | 1 => return,
            2 => {
                child.abort();
                child.await
            }
            3 => {
                let abort = child.abort_handle();
                spawn_blocking(move || abort.abort());
                child.await
            }
            4 => match timeout(moment(rng), child).await {
                Ok(result) => result,
                Err(_) => return,
            },
            5 => gpm::block_on(child),
            _ => child.await,
        };
        check(result, seed);
    }

    async fn wait_somehow(&self, rng: &mut Rng) {
        let moment = moment(rng);
        match rng.u32(..16) {
            0..4 => yield_now().await,
            4..7 => sleep(moment).await,
            7..11 => {
                let (wake, woken) = oneshot::channel();
                self.outside.send(wake).unwrap();
                woken.await.unwrap();
            }
            11 => {
                let guard = self.guard();
                check(spawn_blocking(|| (0, guard)).await, 0);
            }
            12 => block_in_place(|| thread::sleep(moment)),
            13 => thread::sleep(moment),
            14 => compute_for(moment / 10),
            _ => assert!(sleep(HOUR).now_or_never().is_none()),
        }
    }
}

fn moment(rng: &mut Rng) -> Duration {
    Duration::from_micros(rng.u64(..400))
}

fn check(result: Result<(u64, Counted), JoinError>, seed: u64) {
    match result {
        Ok(output) => assert_eq!(output.0, seed),
        Err(error) => assert!(error.is_cancelled(), "{error}"),
    }
}

/// Runs `roots` trees. With `cut_short`, the runtime is dropped while most are still running.
fn stress(rt: Runtime, roots: usize, cut_short: bool) {
    watched(move || {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let (outside, requests) = mpsc::channel::<oneshot::Sender<()>>();
        let waker = thread::spawn(|| requests.into_iter().for_each(|wake| _ = wake.send(())));
        let (created, dropped) = (Counter::default(), Counter::default());
        let world = World { created: created.clone(), dropped: dropped.clone(), outside };

        let mut trees = Vec::from_iter((0..roots).map(|_| {
            let seed = rng.u64(..);
            (seed, rt.spawn(world.task(seed, 3)))
        }));
        let awaited = if cut_short { 1 } else { roots };
        for (seed, tree) in trees.drain(..awaited) {
            assert_eq!(rt.block_on(tree).unwrap().0, seed);
        }
        if !cut_short {
            wait_until("the detached tasks end", || dropped.get() == created.get());
        }
        drop((rt, world));
        for (seed, tree) in trees {
            check(tree.now_or_never().expect("shutdown left a task"), seed);
        }
        assert_eq!(dropped.get(), created.get());
        // It ends only when every task has dropped its sender.
        waker.join().unwrap();
    });
}

#[test]
fn random_work_completes_with_retaking_on() {
    for procs in [1, 2, 6] {
        // A short keep-alive has threads retire and start all the time.
        let rt = builder(procs).thread_keep_alive(ms(1)).build().unwrap();
        stress(rt, workload(300), false);
    }
}

#[test]
fn random_work_completes_with_retaking_off() {
    for procs in [1, 2, 6] {
        stress(runtime_without_retaking(procs), workload(300), false);
    }
}

#[test]
fn random_work_completes_at_the_thread_caps() {
    let mut builder = builder(2);
    builder.max_retaken_threads(1).max_blocking_threads(1);
    stress(builder.build().unwrap(), workload(300), false);
}

#[test]
fn shutdown_in_the_middle_of_random_work_drops_everything() {
    for procs in [1, 2, 6].repeat(5) {
        stress(runtime(procs), 30, true);
        stress(runtime_without_retaking(procs), 30, true);
    }
}
