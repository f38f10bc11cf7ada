//! Channels. A message is the number of the line that sends it.

use std::sync::{Arc, Mutex};

use tokio::sync::{broadcast, mpsc, oneshot, watch};

use crate::cancel::{pause, retry};
use crate::outcome::note;
use crate::program::Line;
use crate::stage::Stage;

/// A `close` races with the senders, so the scene notes whether exactly the accepted messages came.
pub fn mpsc(scene: Line, stage: &mut Stage) {
    let (sender, mut receiver) = mpsc::channel(scene.count("capacity").max(1));
    // Each message holds a clone, to count those that are never dropped.
    let alive = Arc::new(());
    let (accepted, received) = <(Arc<Mutex<Vec<usize>>>, Arc<Mutex<Vec<usize>>>)>::default();
    for actor in scene.all("sender") {
        let (sender, alive, accepted) = (sender.clone(), alive.clone(), accepted.clone());
        stage.actor(actor, async move {
            for step in actor.steps() {
                let message = || (step.number, alive.clone());
                let sent = match step.name {
                    "reserve" => {
                        retry!(step, sender.reserve()).map(|slot| slot.send(message())).is_ok()
                    }
                    "try_send" if sender.try_send(message()).is_ok() => true,
                    _ => retry!(step, sender.send(message())).is_ok(),
                };
                accepted.lock().unwrap().extend(sent.then_some(step.number));
            }
        });
    }
    let (actor, log) = (scene.one("receiver"), received.clone());
    stage.actor(actor, async move {
        let mut messages = Vec::new();
        for step in actor.steps_forever() {
            let before = messages.len();
            match step.name {
                "recv_many" => _ = retry!(step, receiver.recv_many(&mut messages, 3)),
                "try_recv" => messages.extend(receiver.try_recv()),
                "close" => receiver.close(),
                _ => {}
            }
            if messages.len() == before {
                let Some(message) = retry!(step, receiver.recv()) else { break };
                messages.push(message);
            }
        }
        log.lock().unwrap().extend(messages.iter().map(|message| message.0));
    });
    stage.afterwards(move || {
        for sender in scene.all("sender") {
            let own = |log: &Mutex<Vec<usize>>| {
                let mut log = log.lock().unwrap().clone();
                log.retain(|&number| sender.steps().any(|step| step.number == number));
                log
            };
            note(sender, "received as accepted", own(&received) == own(&accepted));
            if actor.all("close").next().is_none() {
                note(sender, "received", own(&received));
            }
        }
        note(scene, "leaked", Arc::strong_count(&alive) - 1);
    });
}

pub fn oneshot(scene: Line, stage: &mut Stage) {
    let (sender, mut receiver) = oneshot::channel();
    let (sending, receiving) = (scene.one("sender"), scene.one("receiver"));
    stage.actor(sending, async move {
        pause(sending.word("before")).await;
        if sending.flag("value") {
            note(sending, "sent", sender.send(sending.count("value")));
        }
    });
    stage.actor(receiving, async move {
        note(receiving, "received", retry!(receiving, &mut receiver).ok());
    });
}

/// How far a receiver lags depends on timing, but each message is received or counted as missed.
pub fn broadcast(scene: Line, stage: &mut Stage) {
    let sender = broadcast::Sender::new(scene.count("capacity").max(1));
    let sending = scene.one("sender");
    for actor in scene.all("receiver") {
        let mut receiver = sender.subscribe();
        stage.actor(actor, async move {
            let mut seen = 0;
            for step in actor.steps_forever() {
                match retry!(step, receiver.recv()) {
                    Ok(number) => {
                        assert_eq!(number, sending.children[seen].number, "out of order");
                        seen += 1;
                    }
                    Err(broadcast::error::RecvError::Lagged(missed)) => seen += missed as usize,
                    Err(broadcast::error::RecvError::Closed) => break,
                }
            }
            note(actor, "received or missed", seen);
        });
    }
    stage.actor(sending, async move {
        for step in sending.steps() {
            pause(step.word("before")).await;
            note(step, "receivers", sender.send(step.number).ok());
        }
    });
}

pub fn watch(scene: Line, stage: &mut Stage) {
    let (sender, sending) = (watch::Sender::new(0), scene.one("sender"));
    let last = sending.steps().last().map_or(0, |step| step.number);
    for actor in scene.all("receiver") {
        let mut receiver = sender.subscribe();
        stage.actor(actor, async move {
            let (mut seen, mut steps) = (0, actor.steps_forever());
            while seen != last {
                let step = steps.next().unwrap();
                retry!(step, receiver.changed()).unwrap();
                let value = *receiver.borrow_and_update();
                assert!(value > seen, "a change to an old value");
                seen = value;
            }
        });
    }
    stage.actor(sending, async move {
        for step in sending.steps() {
            pause(step.word("before")).await;
            sender.send_replace(step.number);
        }
        retry!(sending, sender.closed());
    });
}
