//! loom models of readiness, of the alarm, of the mask of Ps with timers and of the poller's wait.

pub(super) mod kernel;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Waker};

use loom::sync::atomic::AtomicBool;
use loom::thread;

use super::readiness::Readiness;
use super::{Direction, Interest, Netpoll, Ready};
use crate::base::clock::{self, NEVER, Nanos};
use crate::base::models::{Flag, bounded};
use crate::base::wake_all;
use crate::driver::Driver;
use crate::driver::timer::Timers;

fn deliver(
    readiness: &Arc<Readiness>,
    event: fn(&Readiness, &mut Vec<Waker>),
) -> thread::JoinHandle<()> {
    let readiness = Arc::clone(readiness);
    thread::spawn(move || {
        let mut woken = Vec::new();
        event(&readiness, &mut woken);
        wake_all(&mut woken);
    })
}

fn data_arrives(readiness: &Readiness, woken: &mut Vec<Waker>) {
    readiness.set(Ready::READABLE, woken);
}

#[test]
fn an_event_survives_the_clear_of_an_older_one() {
    loom::model(|| {
        let readiness = Arc::new(Readiness::new(Ready::READABLE));
        let before_read = readiness.check(Interest::READABLE).unwrap().unwrap();
        let poller = deliver(&readiness, data_arrives);
        readiness.clear(before_read);
        poller.join().unwrap();
        assert!(readiness.check(Interest::READABLE).is_some(), "the event was lost");
    });
}

#[test]
fn a_waiter_sees_an_event_or_a_close_or_is_woken_by_it() {
    for event in [data_arrives, Readiness::close] {
        for is_future in [false, true] {
            loom::model(move || {
                let readiness = Arc::new(Readiness::new(Ready::EMPTY));
                let (flag, waker) = Flag::with_waker();
                let cx = Context::from_waker(&waker);
                let mut wait = readiness.wait(Interest::READABLE);
                let poller = deliver(&readiness, event);
                let polled = match is_future {
                    true => wait.poll(&cx, None),
                    false => readiness.poll(&cx, Direction::Read, None),
                };
                poller.join().unwrap();
                assert!(polled.is_ready() || flag.is_raised(), "the wake was lost");
            });
        }
    }
}

#[test]
fn a_waiter_that_has_spent_a_hang_up_sees_the_next_event_or_is_woken_by_it() {
    for event in [data_arrives, Readiness::close] {
        loom::model(move || {
            let readiness = Arc::new(Readiness::new(Ready::READ_CLOSED));
            let spent = readiness.check(Interest::READABLE).unwrap().ok();
            let (flag, waker) = Flag::with_waker();
            let poller = deliver(&readiness, event);
            let polled = readiness.poll(&Context::from_waker(&waker), Direction::Read, spent);
            poller.join().unwrap();
            assert!(polled.is_ready() || flag.is_raised(), "the wake was lost");
        });
    }
}

/// The clock is real, so each deadline is either long past or centuries away.
const PAST: Nanos = 0;
const FAR: Nanos = NEVER / 4;

#[track_caller]
fn assert_rings_at(deadline: Nanos) {
    let set_for = deadline - clock::now()..=deadline;
    assert!(set_for.contains(&kernel::timer_delay()), "the alarm is set for another time");
}

#[test]
fn the_alarm_is_set_for_a_timer_armed_as_the_poller_goes_to_wait() {
    for earlier_alarm in [PAST, 2 * FAR, NEVER] {
        loom::model(move || {
            let netpoll = Netpoll::new().unwrap();
            netpoll.alarm.ring_by(earlier_alarm);
            let timers = Arc::new(Timers::new(Arc::clone(&netpoll.alarm), None));
            let its_timers = Arc::clone(&timers);
            let arming = thread::spawn(move || its_timers.arm(FAR, Waker::noop().clone()));
            netpoll.alarm.prepare_to_wait(|| timers.wake_by());
            let _timer = arming.join().unwrap();
            assert_rings_at(FAR);
        });
    }
}

#[test]
fn the_earlier_of_two_racing_timers_sets_the_alarm() {
    loom::model(|| {
        let netpoll = Netpoll::new().unwrap();
        let arming = [FAR, 2 * FAR].map(|deadline| {
            let timers = Arc::new(Timers::new(Arc::clone(&netpoll.alarm), None));
            thread::spawn(move || timers.arm(deadline, Waker::noop().clone()))
        });
        let _timers = arming.map(|arming| arming.join().unwrap());
        assert_rings_at(FAR);
    });
}

/// The poller takes the deadline for rung and moves the alarm on, before the call for it lands.
#[test]
fn a_late_call_for_a_past_deadline_does_not_undo_the_next_alarm() {
    loom::model(|| {
        let netpoll = Netpoll::new().unwrap();
        let alarm = Arc::clone(&netpoll.alarm);
        let polling = thread::spawn(move || alarm.prepare_to_wait(|| FAR));
        netpoll.alarm.ring_by(PAST);
        polling.join().unwrap();
        netpoll.alarm.prepare_to_wait(|| FAR);
        assert_rings_at(FAR);
    });
}

/// Here and below, a wait that never ends shows as loom's report of a deadlock.
#[test]
fn a_wait_ends_though_another_poll_swallows_its_interrupt() {
    wait_and_interrupt(Netpoll::interrupt);
}

#[test]
fn the_alarm_can_stand_in_for_an_interrupt() {
    wait_and_interrupt(|netpoll| netpoll.alarm.interrupt());
}

fn wait_and_interrupt(interrupt: fn(&Netpoll)) {
    loom::model(move || {
        let shared = Arc::new((Netpoll::new().unwrap(), AtomicBool::new(false)));
        let its_shared = Arc::clone(&shared);
        let interrupting = thread::spawn(move || {
            let (netpoll, has_mail) = &*its_shared;
            has_mail.store(true, Relaxed);
            interrupt(netpoll);
            netpoll.poll_now(&mut Vec::new());
        });
        let (netpoll, has_mail) = &*shared;
        netpoll.wait(|| has_mail.load(Relaxed), || FAR, &mut Vec::new());
        assert!(has_mail.load(Relaxed));
        interrupting.join().unwrap();
    });
}

#[test]
fn a_wait_ends_though_another_poll_swallows_the_ring_for_its_timer() {
    for earlier_alarm in [PAST, FAR, NEVER] {
        loom::model(move || {
            let netpoll = Arc::new(Netpoll::new().unwrap());
            netpoll.alarm.ring_by(earlier_alarm);
            netpoll.poll_now(&mut Vec::new());
            let timers = Arc::new(Timers::new(Arc::clone(&netpoll.alarm), None));
            let (its_netpoll, its_timers) = (Arc::clone(&netpoll), Arc::clone(&timers));
            let arming = thread::spawn(move || {
                let timer = its_timers.arm(PAST, Waker::noop().clone());
                its_netpoll.poll_now(&mut Vec::new());
                timer
            });
            let mut woken = Vec::new();
            netpoll.wait(|| false, || timers.wake_by(), &mut woken);
            timers.fire(PAST, &mut woken);
            assert_eq!(woken.len(), 1);
            let _timer = arming.join().unwrap();
        });
    }
}

#[test]
fn a_timer_fires_though_it_is_armed_as_its_p_is_swept_from_the_mask() {
    // The last P is in a word of the mask that has not been used.
    for (ps, had_timer) in [(1, true), (1, false), (65, false)] {
        bounded(4, move || {
            let driver = Arc::new(Driver::new(ps, None).unwrap());
            let timers = Vec::from_iter((0..ps).map(|_| driver.add_timers())).pop().unwrap();
            if had_timer {
                drop(timers.arm(FAR, Waker::noop().clone()));
            }
            // So the armer may find no reason to ring, and the poller has to see the bit.
            driver.netpoll.alarm.ring_by(PAST);
            driver.netpoll.poll_now(&mut Vec::new());
            let polling = thread::spawn(move || {
                let mut woken = Vec::new();
                while woken.is_empty() {
                    driver.wait(|| false, || driver.wake_by(), &mut woken);
                }
            });
            let arming = thread::spawn(move || timers.arm(PAST, Waker::noop().clone()));
            polling.join().unwrap();
            let _timer = arming.join().unwrap();
        });
    }
}
