//! The deadlock report of a seeded runtime. These tests take real seconds, nearly all asleep.

use crate::support::tasks::*;
use crate::support::*;
use futures::channel::oneshot;
use futures::{AsyncReadExt, poll};
use gpm::runtime::Builder;
use gpm::sync::WaitGroup;
use gpm::task::{JoinSet, LocalSet, spawn_blocking, yield_now};
use gpm::time::{Duration, sleep};
use std::io::Write;
use std::thread;

/// Longer than a seeded runtime waits for another thread.
const PAST_PATIENCE: Duration = ms(3500);

/// Runs all of `tests` side by side, so that their waits overlap.
fn together<const N: usize>(tests: [fn(); N]) {
    watched(move || {
        thread::scope(|scope| tests.into_iter().for_each(|test| _ = scope.spawn(test)))
    });
}

fn report(program: impl Future) -> String {
    let report = panic_of(|| seeded(7).block_on(program));
    assert_contains(&report, "deadlock");
    report
}

fn site(line: u32) -> String {
    format!("{}:{line}", file!())
}

#[test]
fn a_deadlock_is_reported() {
    together([
        with_each_waiting_task,
        with_what_each_waits_for,
        with_the_tasks_of_a_local_set,
        after_timers_jobs_and_sockets_have_come_and_gone,
        despite_an_endless_timer,
    ]);
}

fn with_each_waiting_task() {
    let mut lines = [0; 3];
    let report = report(async {
        let ((to_a, at_a), (to_b, at_b)) = (oneshot::channel::<u8>(), oneshot::channel::<u8>());
        let a = async { to_b.send(at_a.await.unwrap()) };
        let b = async { to_a.send(at_b.await.unwrap()) };
        lines = [line!() + 1, line!() + 2, line!() + 3];
        gpm::spawn(async {});
        gpm::task::Builder::new().name("alice").spawn(a).unwrap();
        JoinSet::from_iter([b]).join_all().await;
    });
    assert!(!report.contains(&site(lines[0])), "it lists a finished task:\n{report}");
    assert_contains(&report, "alice");
    assert_contains(&report, &site(lines[1]));
    assert_contains(&report, &site(lines[2]));
}

fn with_what_each_waits_for() {
    let mut line = 0;
    let report = report(async {
        let group = WaitGroup::new();
        group.spawn(async { JoinSet::from_iter([hold(())]).join_all().await });
        line = line!() + 2;
        gpm::spawn(async move {
            group.wait().await;
        })
        .await
    });
    assert_contains(&report, "join set");
    assert!(!report.contains("join of"), "adding to a set is no wait:\n{report}");
    assert_contains(&report, "wait group");
    assert_contains(&report, &site(line));
}

fn with_the_tasks_of_a_local_set() {
    let set = LocalSet::new();
    let (_task, line) = (set.spawn_local(hold(())), line!());
    assert_contains(&report(set), &site(line));
}

fn after_timers_jobs_and_sockets_have_come_and_gone() {
    report(async {
        let (mut stream, mut peer) = connection().await;
        let mut byte = [0];
        let mut read = stream.read(&mut byte);
        assert!(poll!(&mut read).is_pending());
        peer.write_all(b"x").unwrap();
        read.await.unwrap();
        spawn_blocking(|| {}).await.unwrap();
        sleep(HOUR).await;
        hold((stream, peer)).await;
    });
}

fn despite_an_endless_timer() {
    report(sleep(Duration::MAX));
}

#[test]
fn there_is_no_report_while_something_can_wake_a_task() {
    together([a_real_timer, a_socket, a_job, a_thread_that_keeps_waking, no_seed]);
}

fn a_real_timer() {
    let runtime = Builder::new().seed(7).start_paused(false).build().unwrap();
    runtime.block_on(async { sleep(PAST_PATIENCE).await });
}

fn a_socket() {
    seeded(7).block_on(async {
        let (mut stream, peer) = connection().await;
        thread::spawn(move || (thread::sleep(PAST_PATIENCE), drop(peer)));
        gpm::spawn(async move { stream.read(&mut [0]).await }).await.unwrap().unwrap();
    });
}

fn a_job() {
    seeded(7).block_on(async {
        let (send, receive) = oneshot::channel();
        spawn_blocking(|| (thread::sleep(PAST_PATIENCE), send.send(())));
        receive.await.unwrap();
    });
}

fn a_thread_that_keeps_waking() {
    seeded(7).block_on(async {
        let task = gpm::spawn(async {
            for _ in 0..35 {
                woken_by_a_thread(PAST_PATIENCE / 35).await;
            }
        });
        task.await.unwrap();
    });
}

fn no_seed() {
    paused().block_on(woken_by_a_thread(PAST_PATIENCE));
}

#[test]
fn tasks_that_still_wait_when_the_test_returns_are_no_deadlock() {
    run_on(seeded(7), async || {
        gpm::spawn(hold(()));
        yield_now().await;
    });
}
