//! What `select!` does: which branch runs, when, and what becomes of the others.

use crate::support::tasks::*;
use crate::support::*;
use futures::channel::oneshot;
use gpm::select;
use gpm::task::coop::consume_budget;
use gpm::task::yield_now;
use gpm::time::{Duration, sleep};
use std::cell::RefCell;
use std::future::{pending, poll_fn, ready};
use std::task::Poll;
use tokio_test::{assert_pending, assert_ready_eq, task};

/// Polls `future` once, outside any runtime.
#[track_caller]
fn at_once<T>(future: impl Future<Output = T>) -> T {
    tokio_test::assert_ready!(task::spawn(future).poll())
}

#[test]
fn it_waits_until_a_branch_is_ready() {
    let (send, receive) = oneshot::channel();
    let mut selecting = task::spawn(async {
        select! {
            () = pending() => 0,
            Ok(n) = receive => n,
            else => unreachable!(),
        }
    });
    assert_pending!(selecting.poll());
    assert!(!selecting.is_woken());
    send.send(7).unwrap();
    assert!(selecting.is_woken());
    assert_ready_eq!(selecting.poll(), 7);
}

#[test]
fn guards_run_then_futures_are_made_then_dropped_and_then_the_handler_runs() {
    let log = RefCell::new(Vec::new());
    let note = |event| log.borrow_mut().push(event);
    let guard = |event, value| (note(event), value).1;
    let future = |made, dropped, is_ready| {
        note(made);
        let dropped = on_drop(move || note(dropped));
        poll_fn(move |_| {
            let _kept = &dropped;
            if is_ready { Poll::Ready(()) } else { Poll::Pending }
        })
    };
    at_once(async {
        select! {
            () = future("make a", "drop a", true), if guard("if a", false) => unreachable!(),
            () = future("make b", "drop b", false) => unreachable!(),
            () = future("make c", "drop c", true), if guard("if c", true) => note("handle c"),
        }
    });
    let expected = "if a, if c, make a, make b, make c, drop a, drop b, drop c, handle c";
    assert_eq!(log.borrow().join(", "), expected);
}

#[test]
fn an_output_that_does_not_match_is_dropped_and_its_future_left_alone() {
    let drops = Counter::default();
    let (send, receive) = oneshot::channel();
    let mut selecting = task::spawn(async {
        select! {
            // `ready` panics if it is polled again.
            Ok(()) = ready(Err(drops.on_drop())) => unreachable!(),
            n = receive => n,
        }
    });
    assert_pending!(selecting.poll());
    assert_eq!(drops.get(), 1);
    assert_pending!(selecting.poll());
    send.send(7).unwrap();
    assert_ready_eq!(selecting.poll(), Ok(7));
}

#[test]
fn nothing_is_polled_after_the_winner() {
    for _ in 0..100 {
        let polls = Counter::default();
        at_once(async {
            select! {
                _ = async { polls.bump() } => {}
                _ = async { polls.bump() } => {}
                _ = async { polls.bump() } => {}
            }
        });
        assert_eq!(polls.get(), 1);
    }
}

#[test]
fn else_runs_once_the_last_branch_is_disabled() {
    let (send, receive) = oneshot::channel::<()>();
    let mut selecting = task::spawn(async {
        select! {
            () = ready(()), if false => "guard",
            Ok(()) = receive => "pattern",
            else => "else",
        }
    });
    assert_pending!(selecting.poll());
    drop(send);
    assert_ready_eq!(selecting.poll(), "else");
}

#[test]
fn it_panics_if_all_are_disabled_and_there_is_no_fallback() {
    let selecting = async { select!(Some(()) = ready(None) => {}) };
    assert_contains(&panic_of(|| at_once(selecting)), "all branches are disabled");
}

#[test]
fn ready_branches_win_equally_often_wherever_the_idle_ones_are() {
    let mut wins = [0; 3];
    for _ in 0..9000 {
        let winner = at_once(async {
            select! {
                () = pending() => unreachable!(),
                () = pending() => unreachable!(),
                () = ready(()), if false => unreachable!(),
                () = ready(()) => 0,
                () = ready(()) => 1,
                () = pending() => unreachable!(),
                () = ready(()) => 2,
            }
        });
        wins[winner] += 1;
    }
    // Eleven standard deviations either way.
    assert!(wins.iter().all(|wins| (2500..3500).contains(wins)), "{wins:?}");
}

#[test]
fn biased_takes_the_first_ready_branch() {
    for _ in 0..100 {
        at_once(async {
            select! {
                biased;
                () = pending() => unreachable!(),
                () = ready(()) => {}
                () = ready(()) => unreachable!(),
            }
        });
    }
}

#[test]
fn default_runs_only_if_no_branch_is_ready() {
    for is_ready in [true, false].repeat(50) {
        let took_branch = at_once(async {
            select! {
                default => false,
                () = pending() => unreachable!(),
                true = ready(is_ready) => true,
            }
        });
        assert_eq!(took_branch, is_ready);
    }
}

#[test]
fn with_all_disabled_else_goes_before_default() {
    let both = |enabled: bool| async move {
        select! {
            () = pending(), if enabled => "branch",
            default => "default",
            else => "else",
        }
    };
    assert_eq!(at_once(both(true)), "default");
    assert_eq!(at_once(both(false)), "else");
    assert!(at_once(async { select!(() = ready(()), if false => false, default => true) }));
}

#[test]
fn a_spent_budget_never_leads_to_default() {
    in_a_lone_task(async {
        // The budget ends before, inside and between the branches.
        for spent in 120..=128 {
            yield_now().await;
            spend_budget(spent);
            select! {
                biased;
                true = async { consume_budget().await; false } => unreachable!(),
                () = async { sleep(Duration::ZERO).await; sleep(Duration::ZERO).await } => {}
                default => panic!("default ran after {spent} units"),
            }
        }
    });
}

#[test]
fn default_runs_after_a_branch_has_used_up_the_budget_and_then_waits() {
    in_a_lone_task(async {
        select! {
            () = async { spend_budget(128); pending().await } => unreachable!(),
            default => {}
        }
    });
}

#[test]
fn a_loop_over_default_lets_other_tasks_run() {
    in_a_lone_task(async {
        assert_yields(|| async { select!(default => {}) }).await;
        assert_yields(|| async { select!(() = pending() => {}, default => {}) }).await;
        assert_yields(|| async { select!(() = ready(()) => {}, default => {}) }).await;
        assert_yields(|| async { select!(() = ready(()), if false => {}, default => {}) }).await;
    });
}

#[test]
fn a_loop_over_default_ends_under_a_foreign_block_on() {
    in_a_lone_task(async {
        futures::executor::block_on(async {
            for _ in 0..1000 {
                select!(() = pending() => {}, default => {});
            }
        });
    });
}

#[test]
fn with_no_budget_it_yields_instead_of_favouring_branches_that_need_none() {
    in_a_lone_task(async {
        for _ in 0..1000 {
            select! {
                biased;
                () = consume_budget() => {}
                () = ready(()) => unreachable!(),
            }
        }
    });
}

#[test]
fn without_default_it_spends_nothing_itself() {
    in_a_lone_task(async {
        select!(() = ready(()) => {});
        assert_eq!(spend_budget(200), 128);
    });
}

#[test]
fn a_timer_branch_ends_the_wait_and_the_loser_can_be_awaited_again() {
    run(2, async || {
        let (send, mut receive) = oneshot::channel();
        select! {
            _ = &mut receive => unreachable!(),
            () = sleep(ms(1)) => send.send(7).unwrap(),
        }
        assert_eq!(receive.await, Ok(7));
    });
}
