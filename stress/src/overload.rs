//! Far more runnable tasks than Ps, with slow polls. Every task must still get its turns.
//!
//! The verdict counts polls, not time. The OS can still skew a count, by stopping a thread that
//! holds a task while the others run on. So polls get longer as the verdict nears: a fair round is
//! over by then, and a thread would have to be stopped for over a second to make one fail.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use gpm::runtime::Runtime;
use gpm::sync::chan::{self, Receiver, Sender};
use gpm::task;
use gpm::time::sleep;

use crate::actions::{World, spin};
use crate::ledger::checked;

/// With more, the tasks would not fill the rings.
pub const MOST_PROCS: usize = 4;

/// One after its spawn, and one after a wake.
const TURNS_OWED: usize = 2;

/// The mean number of turns by which every task must have had those that it is owed.
const MEAN_TURNS_AT_VERDICT: usize = 24;

/// The mean number of turns from which every poll is long.
const MEAN_TURNS_WHEN_LATE: usize = 12;

/// Longer than sysmon's tick, so that each such poll is followed by a nudge.
const LONG_POLL: Duration = Duration::from_millis(2);

/// How a task becomes runnable again.
enum Wait {
    Yield,
    Timer,
    OutsideThread,
    /// Yields, after it has woken a `Receive`.
    Send(Sender<()>),
    Receive(Receiver<()>),
}

struct Overload {
    world: World,
    usual_poll: Duration,
    tasks: usize,
    turns: AtomicUsize,
    tasks_owed_turns: AtomicUsize,
}

pub fn run(runtime: &Runtime, world: &World, mut rng: Rng) {
    // Enough tasks to spill the rings, or else few enough that long polls still make a short round.
    let (tasks, usual_poll) = if rng.bool() {
        (50 * runtime.handle().metrics().procs, LONG_POLL)
    } else {
        (rng.usize(500..900), Duration::from_micros(rng.u64(20..80)))
    };
    let mut inside = random_waits(tasks, &mut rng);
    let tasks = inside.len();
    let outside = inside.split_off(*rng.choice(&[0, tasks * 3 / 4, tasks, tasks]).unwrap());
    let overload = Arc::new(Overload {
        world: world.clone(),
        usual_poll,
        tasks,
        turns: AtomicUsize::new(0),
        tasks_owed_turns: AtomicUsize::new(tasks),
    });
    let mut task = |wait| checked(overload.clone().take_turns(wait, rng.fork()));

    // All in one poll, so that the ring spills.
    let inside: Vec<_> = inside.into_iter().map(&mut task).collect();
    let spawner =
        runtime.spawn(checked(async { inside.into_iter().map(gpm::spawn).collect::<Vec<_>>() }));
    let outside: Vec<_> = outside.into_iter().map(|wait| runtime.spawn(task(wait))).collect();
    runtime.block_on(async {
        for task in spawner.await.expect("nothing cancels it").into_iter().chain(outside) {
            task.await.expect("nothing cancels it");
        }
    });
}

/// At least `tasks` of them. A round has only some kinds, since one kind can make up for a fault in another.
fn random_waits(tasks: usize, rng: &mut Rng) -> Vec<Wait> {
    let mixed = *rng.choice(&[1, 1, 2, 4]).unwrap();
    let kinds: Vec<_> = (0..mixed).map(|_| rng.u8(..5)).collect();
    let mut waits = Vec::new();
    while waits.len() < tasks {
        match rng.choice(&kinds).unwrap() {
            0 => waits.push(Wait::Yield),
            // The likeliest, since a timer's wake can overtake the ring, through the LIFO slot.
            1 | 2 => waits.push(Wait::Timer),
            3 => waits.push(Wait::OutsideThread),
            _ => {
                let (sender, receiver) = chan::bounded(1);
                waits.extend([Wait::Send(sender), Wait::Receive(receiver)]);
            }
        }
    }
    rng.shuffle(&mut waits);
    waits
}

impl Overload {
    /// Keeps up the load until no task is owed a turn.
    async fn take_turns(self: Arc<Self>, wait: Wait, mut rng: Rng) {
        let mut own_turns = 0;
        while self.tasks_owed_turns.load(Relaxed) > 0 {
            own_turns += 1;
            if own_turns == TURNS_OWED {
                self.tasks_owed_turns.fetch_sub(1, Relaxed);
            }
            self.take_turn(&mut rng);
            match &wait {
                Wait::Yield => task::yield_now().await,
                Wait::Timer => sleep(Duration::from_micros(rng.u64(200..6_000))).await,
                Wait::OutsideThread => self.world.wait_for_outside().await,
                Wait::Send(sender) => {
                    // If it is full, the receiver has been woken already.
                    let _ = sender.try_send(());
                    task::yield_now().await;
                }
                Wait::Receive(receiver) => receiver.recv().await.unwrap_or(()),
            }
        }
    }

    fn take_turn(&self, rng: &mut Rng) {
        let mean_turns = self.turns.fetch_add(1, Relaxed) / self.tasks;
        let starved = self.tasks_owed_turns.load(Relaxed);
        assert!(
            starved == 0 || mean_turns < MEAN_TURNS_AT_VERDICT,
            "{starved} of {} tasks have had fewer than {TURNS_OWED} turns, and the mean is {mean_turns}",
            self.tasks,
        );
        let is_long = mean_turns >= MEAN_TURNS_WHEN_LATE || rng.u8(..200) == 0;
        spin(if is_long { LONG_POLL } else { self.usual_poll });
    }
}
