//! Seeded schedules.

use crate::support::tasks::*;
use crate::support::*;
use futures::future::try_join_all;
use gpm::sync::WaitGroup;
use gpm::task::{JoinSet, LocalSet, yield_now};
use gpm::time::{Instant, sleep};
use std::collections::HashSet;
use std::future::ready;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// A record of who ran when, in a program with every source of choice.
async fn story() -> Vec<String> {
    let (log, start) = (Log::new(), Instant::now());
    let actor = |name: usize| {
        with(&log, async move |log| {
            for turn in 0..8 {
                let branch = gpm::select! {
                    () = ready(()), if turn % 2 == 0 => "ready",
                    () = yield_now() => "yield",
                    () = sleep(ms(turn % 3)) => "sleep",
                };
                log.push(format!("{name} {branch} {:?}", start.elapsed()));
                // Many timers are due together.
                sleep(ms(turn % 2)).await;
            }
            name
        })
    };
    let (group, local) = (WaitGroup::new(), LocalSet::new());
    let set: JoinSet<_> = (0..100).map(actor).collect();
    for name in 100..110 {
        group.spawn(actor(name));
        local.spawn_local(actor(name + 10));
    }
    let (order, ..) = gpm::join!(set.join_all(), group.wait(), local, actor(120));
    log.push(format!("{order:?}"));
    log.take()
}

#[test]
fn a_seed_gives_the_same_order_every_time_and_on_any_thread() {
    watched(|| {
        for seed in [0, 7, u64::MAX] {
            let tell = move || seeded(seed).block_on(story());
            let first = tell();
            assert_eq!(first, tell());
            assert_eq!(first, std::thread::spawn(tell).join().unwrap());
        }
    });
}

#[test]
fn different_seeds_give_different_orders() {
    watched(|| {
        let stories: HashSet<_> = (0..10).map(|seed| seeded(seed).block_on(story())).collect();
        assert_eq!(stories.len(), 10);
    });
}

#[test]
fn choices_outside_the_runtime_neither_affect_it_nor_follow_its_seed() {
    async fn tosses() -> Vec<bool> {
        let mut tosses = Vec::new();
        for _ in 0..100 {
            tosses.push(gpm::select!(() = ready(()) => true, () = ready(()) => false));
        }
        tosses
    }
    watched(|| {
        let [first, second] = [(); 2].map(|()| {
            let runtime = seeded(7);
            let before = runtime.block_on(tosses());
            let outside = futures::executor::block_on(tosses());
            ([before, runtime.block_on(tosses())], outside)
        });
        assert_eq!(first.0, second.0);
        assert_ne!(first.0[0], first.0[1]);
        assert_ne!(first.1, second.1);
    });
}

/// How many different results `program` has over many seeds.
fn outcomes(program: impl AsyncFn(Log<u8>)) -> usize {
    let outcome = |seed| {
        let log = Log::new();
        seeded(seed).block_on(program(log.clone()));
        log.take()
    };
    (0..200).map(outcome).collect::<HashSet<_>>().len()
}

#[test]
fn seeds_reach_every_order_of_tasks_and_of_the_block_on_future() {
    watched(|| {
        let orders = outcomes(async |log| {
            let tasks = [1, 2].map(|n| gpm::spawn(with(&log, async move |log| log.push(n))));
            yield_now().await;
            log.push(0);
            try_join_all(tasks).await.unwrap();
        });
        assert_eq!(orders, 6);
    });
}

#[test]
fn seeds_reach_every_order_of_tasks_whose_timers_are_due_together() {
    watched(|| {
        let orders = outcomes(async |log| {
            let nap = |n| with(&log, async move |log| (sleep(HOUR).await, log.push(n)));
            try_join_all([0, 1, 2].map(nap).map(gpm::spawn)).await.unwrap();
        });
        assert_eq!(orders, 6);
    });
}

#[test]
fn seeds_reach_every_order_of_local_tasks() {
    watched(|| {
        let orders = outcomes(async |log| {
            let set = LocalSet::new();
            for n in 0..3 {
                set.spawn_local(with(&log, async move |log| log.push(n)));
            }
            set.await;
        });
        assert_eq!(orders, 6);
    });
}

/// Runs one of the tests in [`subjects`].
fn subject(name: &str, seed: &str) -> Finished {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&format!("seeds::subjects::{name}"), "--exact", "--ignored", "--nocapture"]);
    command.env("GPM_SEED", seed).env("TEST_IS_CHILD", "1");
    finish(command)
}

/// Seeded tests as a user writes them. Some fail on purpose, and only in a child process.
mod subjects {
    use super::*;

    #[gpm::test(seeds = 200)]
    #[ignore = "run by another test"]
    async fn overdraft() {
        if !is_child() {
            return;
        }
        let (balance, log) = (Arc::new(AtomicI32::new(100)), Log::new());
        // The late one comes soon enough only in rare schedules, and never first in, first out.
        let withdrawals = [0, 5].map(|delay| {
            let (balance, log) = (balance.clone(), log.clone());
            gpm::spawn(async move {
                for _ in 0..delay {
                    log.push((delay, "walks"));
                    yield_now().await;
                }
                log.push((delay, "checks"));
                if balance.load(SeqCst) >= 100 {
                    yield_now().await;
                    log.push((delay, "takes"));
                    balance.fetch_sub(100, SeqCst);
                }
            })
        });
        try_join_all(withdrawals).await.unwrap();
        println!("order: {:?}", log.take());
        assert_eq!(balance.load(SeqCst), 0, "overdrawn");
    }

    #[gpm::test(seed = 10, seeds = 5)]
    #[ignore = "run by another test"]
    async fn third_run_fails() -> Result<(), &'static str> {
        static RUNS: AtomicI32 = AtomicI32::new(0);
        if RUNS.fetch_add(1, SeqCst) == 2 && is_child() { Err("the third") } else { Ok(()) }
    }

    #[gpm::test(seeds = 5)]
    #[ignore = "run by another test"]
    async fn passes() {
        gpm::spawn(hold(on_drop(|| println!("order: shut down"))));
    }
}

fn orders(run: &Finished) -> Vec<&str> {
    run.output.lines().filter_map(|line| Some(line.split_once("order: ")?.1)).collect()
}

fn failing_seed(run: &Finished) -> &str {
    assert!(!run.status.success(), "{}", run.output);
    run.output.split_once("GPM_SEED=").unwrap().1.split_whitespace().next().unwrap()
}

#[test]
fn a_planted_race_is_found_and_replayed() {
    let search = subject("overdraft", "");
    assert_contains(&search.output, "overdrawn");
    let (seed, tried) = (failing_seed(&search), orders(&search));
    assert_eq!(seed.parse(), Ok(tried.len() - 1));

    let replay = subject("overdraft", seed);
    assert_eq!(failing_seed(&replay), seed);
    assert_eq!(orders(&replay), tried[tried.len() - 1..]);

    assert!(tried.len() > 1, "the race is too easy to hit");
    subject("overdraft", "0").assert_passed();
}

#[test]
fn a_returned_error_names_its_seed() {
    let run = subject("third_run_fails", "");
    assert_eq!(failing_seed(&run), "12");
    assert_contains(&run.output, "the third");
}

#[test]
fn each_seed_has_its_own_runtime_and_gpm_seed_picks_any_one() {
    for (seed, runs) in [("", 5), (" 900 ", 1)] {
        let run = subject("passes", seed);
        run.assert_passed();
        assert_eq!(orders(&run).len(), runs);
        assert!(!run.output.contains("GPM_SEED"));
    }
}

#[test]
fn a_bad_gpm_seed_fails_the_test_and_says_why() {
    let run = subject("passes", "seven");
    assert!(!run.status.success());
    assert_contains(&run.output, "GPM_SEED");
    assert_contains(&run.output, "seven");
}
