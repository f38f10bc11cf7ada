//! Locks, semaphores and `Notify`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::{Mutex, Notify, RwLock, Semaphore};
use tokio::task::unconstrained;

use crate::cancel::{pause, retry};
use crate::outcome::note;
use crate::program::Line;
use crate::stage::Stage;

const PERMITS: usize = 3;

struct Locks {
    mutex: Mutex<usize>,
    rw_lock: RwLock<usize>,
    semaphore: Semaphore,
    permits_held: AtomicUsize,
}

/// An actor holds one lock at a time, so there is no deadlock.
pub fn locks(scene: Line, stage: &mut Stage) {
    let locks = Arc::new(Locks {
        mutex: Mutex::new(0),
        rw_lock: RwLock::new(0),
        semaphore: Semaphore::new(PERMITS),
        permits_held: AtomicUsize::new(0),
    });
    for actor in scene.steps() {
        let locks = locks.clone();
        stage.actor(actor, async move {
            for step in actor.steps() {
                locks.step(step).await;
            }
        });
    }
    stage.afterwards(move || {
        note(scene, "locked", locks.mutex.try_lock().ok());
        note(scene, "written", locks.rw_lock.try_write().ok());
        note(scene, "permits", locks.semaphore.available_permits());
    });
}

impl Locks {
    async fn step(&self, step: Line) {
        let hold = pause(step.word("hold"));
        match step.name {
            "lock" => increment(&mut *retry!(step, self.mutex.lock()), hold).await,
            "write" => increment(&mut *retry!(step, self.rw_lock.write()), hold).await,
            "read" => {
                let _guard = retry!(step, self.rw_lock.read());
                hold.await;
                note(step, "admits a writer", self.rw_lock.try_write().is_ok());
            }
            "acquire" => {
                let wanted = step.count("permits").min(PERMITS);
                let _permits = retry!(step, self.semaphore.acquire_many(wanted as u32)).unwrap();
                let held = self.permits_held.fetch_add(wanted, SeqCst) + wanted;
                note(step, "too many", held > PERMITS);
                hold.await;
                self.permits_held.fetch_sub(wanted, SeqCst);
            }
            // Out of budget, a first poll would not join the queue.
            "queue" => note(step, "served", unconstrained(queue(step)).await),
            _ => step.unknown(),
        }
    }
}

/// Loses a count if two actors are let in at once.
async fn increment(count: &mut usize, hold: impl Future<Output = ()>) {
    let before = *count;
    hold.await;
    *count = before + 1;
}

/// Queues five waiters, and drops those in the bit mask `leave` once the first has been granted the
/// lock. The others are polled last to first, and must still be served first to last.
async fn queue(step: Line) -> Vec<usize> {
    let mutex = Mutex::new(Vec::new());
    let guard = mutex.lock().await;
    let wait = |id| mutex.lock().map(move |mut served| served.push(id)).boxed();
    let mut waiters: Vec<_> = (0..5).map(|id| (id, wait(id))).collect();
    waiters.retain_mut(|(_, waiter)| waiter.now_or_never().is_none());
    drop(guard);
    waiters.retain(|(id, _)| step.count("leave") >> id & 1 == 0);
    join_all(waiters.into_iter().rev().map(|(_, waiter)| waiter)).await;
    mutex.into_inner()
}

/// Each receiver waits until it has seen every step of the senders, so a lost wake-up is a hang.
pub fn notify(scene: Line, stage: &mut Stage) {
    let shared = Arc::new((Notify::new(), Notify::new(), AtomicUsize::new(0)));
    let total = scene.all("sender").flat_map(|sender| sender.steps()).count();
    for actor in scene.all("sender") {
        let shared = shared.clone();
        stage.actor(actor, async move {
            let (one, all, sent) = &*shared;
            for step in actor.steps() {
                pause(step.word("before")).await;
                sent.fetch_add(1, SeqCst);
                one.notify_one();
                all.notify_waiters();
            }
        });
    }
    for (index, actor) in scene.all("receiver").enumerate() {
        let shared = shared.clone();
        stage.actor(actor, async move {
            let (one, all, sent) = &*shared;
            // A permit serves only one receiver.
            let notify = if index == 0 { one } else { all };
            let finished = || async {
                let notified = notify.notified();
                sent.load(SeqCst) == total || notified.map(|()| false).await
            };
            for step in actor.steps_forever() {
                if retry!(step, finished()) {
                    break;
                }
            }
        });
    }
}
