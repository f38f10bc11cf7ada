//! Timers. In real time, none may be early. On a paused clock, each step also notes when it ended.
//!
//! Times are whole milliseconds, since Tokio rounds to those.

use std::future::{pending, ready};
use std::pin::pin;
use std::time::Duration;

use futures::future::join_all;
use futures::poll;
use tokio::runtime::Builder;
use tokio::task::unconstrained;
use tokio::time::{self, Instant, MissedTickBehavior, sleep, sleep_until, timeout, timeout_at};

use crate::cancel::{pause, retry};
use crate::outcome::note;
use crate::program::Line;
use crate::stage::{self, Actor, Stage};

pub fn real(scene: Line, stage: &mut Stage) {
    for actor in scene.steps() {
        stage.actor(actor, act(scene, actor));
    }
}

pub fn paused(scene: Line, stage: &mut Stage) {
    stage.thread(move || {
        let runtime = Builder::new_current_thread().enable_all().start_paused(true).build();
        let actors = scene.steps().map(|actor| -> Actor { (actor, Box::pin(act(scene, actor))) });
        runtime.unwrap().block_on(stage::perform(actors.collect()));
    });
}

async fn act(scene: Line, actor: Line) {
    let start = Instant::now();
    for step in actor.steps() {
        let earliest = take(scene, step).await;
        note(step, "early", Instant::now() < earliest);
        if scene.name == "paused" {
            note(step, "ended at", start.elapsed());
        }
    }
}

/// Gives the time before which the step must not end.
async fn take(scene: Line, step: Line) -> Instant {
    let millis = |key| Duration::from_millis(step.count(key) as u64);
    let (start, length, other) = (Instant::now(), millis("ms"), millis("other_ms"));
    let (deadline, paused) = (start + length, scene.name == "paused");
    match step.name {
        // With other actors, what they see would depend on who runs first.
        "advance" if paused && scene.children.len() == 1 => time::advance(length).await,
        "sleep" | "advance" => retry!(step, sleep_until(deadline)),
        "reset" => {
            let mut timer = pin!(sleep(other));
            // Out of budget, the poll would not set the timer.
            let armed = step.flag("armed") && poll!(unconstrained(&mut timer)).is_pending();
            timer.as_mut().reset(deadline);
            // A timer that was set wakes the task at its new deadline, with no further poll.
            if armed {
                pause("wake").await;
            }
            retry!(step, &mut timer);
            note(step, "elapsed", timer.is_elapsed());
        }
        "timeout" => {
            note(step, "ready", timeout(length, ready(())).await.is_ok());
            note(step, "pending", retry!(step, timeout_at(deadline, pending::<()>())).is_ok());
        }
        "race" => {
            let slept = retry!(step, timeout_at(deadline, sleep_until(start + other))).is_ok();
            if paused {
                note(step, "slept", slept);
            }
            return start + if slept { other } else { length };
        }
        "many" => {
            let timers = || (0..=40).map(|share| sleep_until(start + length * (share % 2)));
            retry!(step, join_all(timers()));
        }
        "interval" => return tick(step, length.max(Duration::from_millis(1)), other, paused).await,
        _ => step.unknown(),
    }
    deadline
}

/// Ticks four times, and is away for `absence` after the second.
async fn tick(step: Line, period: Duration, absence: Duration, paused: bool) -> Instant {
    let start = Instant::now();
    let mut interval = time::interval_at(start, period);
    interval.set_missed_tick_behavior(match step.word("missed") {
        "delay" => MissedTickBehavior::Delay,
        "skip" => MissedTickBehavior::Skip,
        _ => MissedTickBehavior::Burst,
    });
    for number in 0..4 {
        let due = retry!(step, interval.tick());
        if paused || interval.missed_tick_behavior() == MissedTickBehavior::Burst {
            note(step, "due", due - start);
        }
        if number == 1 {
            sleep(absence).await;
        }
    }
    start + period * 3
}
