//! The real `tokio::sync`, with no Tokio runtime.

use std::sync::Arc;

use gpm::task::{spawn_blocking, yield_now};
use tokio::sync::{Barrier, Mutex, Notify, broadcast, mpsc, oneshot, watch};

use crate::{in_tasks, run};

#[test]
fn an_actor_answers_over_mpsc_and_oneshot() {
    run(async {
        assert!(tokio::runtime::Handle::try_current().is_err());
        let (actor, mut inbox) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(2);
        gpm::spawn(async move {
            while let Some((n, reply)) = inbox.recv().await {
                reply.send(n * n).unwrap();
            }
        });
        let squares = in_tasks(500, actor, |n, actor| async move {
            let (reply, square) = oneshot::channel();
            actor.send((n, reply)).await.unwrap();
            square.await.unwrap()
        });
        assert_eq!(squares.await, Vec::from_iter((0..500).map(|n| n * n)));
    });
}

#[test]
fn broadcast_watch_and_notify_wake_every_waiter() {
    run(async {
        let (news, level) = (broadcast::Sender::new(1), watch::Sender::new(0));
        let (bell, subscribed) = (Notify::new(), Barrier::new(21));
        let shared = Arc::new((news, level, bell, subscribed));
        let listen = in_tasks(20, Arc::clone(&shared), |_, shared| async move {
            let (news, level, bell, subscribed) = &*shared;
            let (mut news, rung) = (news.subscribe(), bell.notified());
            subscribed.wait().await;
            assert_eq!(news.recv().await, Ok("news"));
            level.subscribe().wait_for(|&level| level == 1).await.unwrap();
            rung.await;
        });
        let announce = async {
            let (news, level, bell, subscribed) = &*shared;
            subscribed.wait().await;
            news.send("news").unwrap();
            level.send_replace(1);
            bell.notify_waiters();
        };
        gpm::join!(listen, announce);
    });
}

#[test]
fn a_mutex_is_shared_by_tasks_and_blocking_jobs() {
    run(async {
        let total = Arc::new(Mutex::new(0));
        let add = in_tasks(100, Arc::clone(&total), |_, total| async move {
            let mut guard = total.lock().await;
            let seen = *guard;
            yield_now().await;
            *guard = seen + 1;
            drop(guard);
            spawn_blocking(move || *total.blocking_lock() += 1).await.unwrap();
        });
        add.await;
        assert_eq!(*total.lock().await, 200);
    });
}
