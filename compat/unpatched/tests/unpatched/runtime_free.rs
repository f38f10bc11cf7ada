//! `futures`, `async-channel` and `async-lock`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::channel::mpsc;
use futures::task::SpawnExt;
use futures::{SinkExt, StreamExt, stream};
use gpm::runtime::Handle;
use gpm::task::yield_now;
use gpm::time::{sleep, timeout};

use crate::{BRIEF, in_tasks, run};

#[test]
fn futures_spawns_tasks_through_a_handle() {
    run(async {
        let spawner = Handle::current();
        let (mut sender, numbers) = mpsc::channel(1);
        let produce = async move { sender.send_all(&mut stream::iter(0..1000).map(Ok)).await };
        let produced = spawner.spawn_with_handle(produce).unwrap();
        assert_eq!(numbers.collect::<Vec<_>>().await, Vec::from_iter(0..1000));
        produced.await.unwrap();

        let id = spawner.spawn_with_handle(async { gpm::task::id() }).unwrap().await;
        assert_ne!(id, gpm::task::id());
    });
}

#[test]
fn futures_combinators_drive_more_timers_than_one_budget() {
    run(async {
        let naps = stream::iter(0..2000).map(|_| sleep(BRIEF)).buffer_unordered(1000);
        assert_eq!(naps.count().await, 2000);
    });
}

#[test]
fn async_channel_delivers_each_value_once() {
    run(async {
        let (sender, receiver) = async_channel::bounded(2);
        let send = in_tasks(8, sender, |n, sender| async move {
            for value in n * 1000..(n + 1) * 1000 {
                sender.send(value).await.unwrap();
            }
        });
        let receive = in_tasks(8, receiver, |_, receiver| receiver.collect::<Vec<_>>());
        let mut values = gpm::join!(send, receive).1.concat();
        values.sort_unstable();
        assert_eq!(values, Vec::from_iter(0..8000));
    });
}

#[test]
fn async_channel_carries_on_after_a_timeout_and_wakes_from_a_plain_thread() {
    run(async {
        let (sender, receiver) = async_channel::bounded(1);
        timeout(BRIEF, receiver.recv()).await.unwrap_err();
        std::thread::spawn(move || (0..100).try_for_each(|n| sender.send_blocking(n)));
        assert_eq!(receiver.count().await, 100);
    });
}

#[test]
fn async_lock_mutex_is_held_across_a_yield() {
    run(async {
        let total = Arc::new(async_lock::Mutex::new(0));
        let add = in_tasks(20, Arc::clone(&total), |_, total| async move {
            for _ in 0..100 {
                let mut total = total.lock().await;
                let seen = *total;
                yield_now().await;
                *total = seen + 1;
            }
        });
        add.await;
        assert_eq!(*total.lock().await, 2000);
    });
}

#[test]
fn async_lock_semaphore_bounds_the_tasks_past_a_barrier() {
    run(async {
        let gates = (async_lock::Barrier::new(50), async_lock::Semaphore::new(3));
        let shared = Arc::new((gates, AtomicUsize::new(0)));
        let crowd = in_tasks(50, shared, |_, shared| async move {
            let ((start, permits), inside) = &*shared;
            start.wait().await;
            let _permit = permits.acquire().await;
            inside.fetch_add(1, SeqCst);
            yield_now().await;
            assert!(inside.fetch_sub(1, SeqCst) <= 3);
        });
        crowd.await;
    });
}
