//! No event is lost or misdelivered, and every waiter is served.

use crate::common::*;
use crate::kinds::*;
use futures::future::try_join_all;
use std::sync::Arc;
use tokio_test::{assert_pending, task};

for_kinds!(all:
    a_drained_source_sleeps_until_the_next_item,
    one_event_serves_all_that_has_arrived,
    a_cancelled_wait_takes_nothing,
);
for_kinds!(readable:
    an_event_between_a_failed_read_and_its_clear_is_kept,
    a_failed_read_clears_readiness,
    stale_events_do_not_reach_the_next_owner_of_a_key,
    every_task_that_waits_for_readiness_is_woken,
);
for_kinds!([udp: UdpSocket, unix_datagram: UnixDatagram, async_fd: AsyncFd,
    tcp_listener: TcpListener, unix_listener: UnixListener]:
    several_tasks_on_one_source_are_all_served,
);

fn read_raw(source: &impl Kind) -> io::Result<usize> {
    Ok(rustix::io::read(source, &mut [0])?)
}

fn a_drained_source_sleeps_until_the_next_item<K: Kind>() {
    run(2, async || {
        let (source, mut send) = K::open();
        send();
        source.next_item().await.unwrap();
        let waiter = spawn_asleep(async move { source.next_item().await });
        send();
        waiter.await.unwrap().unwrap();
    });
}

fn one_event_serves_all_that_has_arrived<K: Kind>() {
    run(2, async || {
        let (source, mut send) = K::open();
        (0..5).for_each(|_| send());
        flush_events();
        for _ in 0..5 {
            source.next_item().await.unwrap();
        }
    });
}

fn a_cancelled_wait_takes_nothing<K: Kind>() {
    run(2, async || {
        let (source, mut send) = K::open();
        let mut cancelled = task::spawn(source.next_item());
        assert_pending!(cancelled.poll());
        send();
        wait_until("it is woken", || cancelled.is_woken());
        drop(cancelled);
        source.next_item().await.unwrap();
    });
}

fn an_event_between_a_failed_read_and_its_clear_is_kept<K: Readable>() {
    run(2, async || {
        let (source, mut send) = K::open();
        send();
        source.read_ready().await.unwrap();
        read_raw(&source).unwrap();

        let mut has_tried = false;
        let failed = source.try_reading(|| {
            let failed = read_raw(&source);
            has_tried = true;
            send();
            flush_events();
            failed
        });
        assert!(has_tried);
        assert_eq!(kind_of(failed), ErrorKind::WouldBlock);
        source.next_item().await.unwrap();
    });
}

fn a_failed_read_clears_readiness<K: Readable>() {
    run(2, async || {
        let (source, mut send) = K::open();
        send();
        source.next_item().await.unwrap();
        flush_events();
        assert_eq!(kind_of(source.try_reading(|| read_raw(&source))), ErrorKind::WouldBlock);
        assert_eq!(kind_of(source.try_reading(|| unreachable!())), ErrorKind::WouldBlock);
        assert!(source.read_ready().now_or_never().is_none());
    });
}

fn stale_events_do_not_reach_the_next_owner_of_a_key<K: Readable>() {
    run(2, async || {
        let churn = spawn_each(4, &(), |()| async {
            for _ in 0..100 {
                let (old, mut send) = K::open();
                send();
                drop((send, old));

                let (new, mut send) = K::open();
                gpm::task::yield_now().await;
                assert!(new.read_ready().now_or_never().is_none(), "it got another's event");
                send();
                assert!(!new.read_ready().await.unwrap().is_read_closed());
                new.next_item().await.unwrap();
            }
        });
        try_join_all(churn).await.unwrap();
    });
}

fn every_task_that_waits_for_readiness_is_woken<K: Readable>() {
    run(2, async || {
        let (source, mut send) = K::open();
        let waiters = spawn_each(8, &Arc::new(source), |source| async move {
            source.read_ready().await.unwrap();
        });
        waiters.iter().for_each(|waiter| wait_for_status(waiter, gpm::task::Status::Waiting));
        send();
        try_join_all(waiters).await.unwrap();
    });
}

fn several_tasks_on_one_source_are_all_served<K: Kind>() {
    run(2, async || {
        let (source, mut send) = K::open();
        let (source, served) = (Arc::new(source), Counter::default());
        let waiters =
            spawn_each(9, &(source.clone(), served.clone()), |(source, served)| async move {
                source.next_item().await.unwrap();
                served.bump();
            });
        waiters.iter().for_each(|waiter| wait_for_status(waiter, gpm::task::Status::Waiting));
        // One that leaves must not strand the rest.
        waiters[0].abort();
        wait_until("it has left", || waiters[0].is_finished());
        for count in 1..=4 {
            send();
            served.wait_for(count);
        }
        (0..4).for_each(|_| send());
        served.wait_for(8);
    });
}
