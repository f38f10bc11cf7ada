//! `interval`. Ticks are missed by starting in the past, so no test depends on a delay's length.

use crate::support::*;
use futures::FutureExt;
use gpm::time::{Duration, Instant, Interval, MissedTickBehavior, interval, interval_at};
use tokio_test::{assert_pending, assert_ready, task};

fn tick_now(interval: &mut Interval) -> Option<Instant> {
    interval.tick().now_or_never()
}

#[test]
fn the_first_tick_is_at_once() {
    run(1, async || {
        let mut interval = interval(HOUR);
        assert_eq!(interval.period(), HOUR);
        assert_eq!(interval.missed_tick_behavior(), MissedTickBehavior::Burst);
        assert!(tick_now(&mut interval).is_some());
        assert_eq!(tick_now(&mut interval), None);
    });
}

#[test]
fn ticks_keep_to_the_schedule_and_are_never_early() {
    run(1, async || {
        let start = Instant::now() + ms(5);
        let mut interval = interval_at(start, ms(2));
        for n in 0..10 {
            let tick = interval.tick().await;
            assert_eq!(tick, start + ms(2 * n));
            assert!(Instant::now() >= tick);
        }
    });
}

const PERIOD: Duration = ms(100);

/// An interval that has missed three and a half periods, and its start.
fn overdue(behavior: MissedTickBehavior) -> (Interval, Instant) {
    let start = Instant::now() - PERIOD * 7 / 2;
    let mut interval = interval_at(start, PERIOD);
    interval.set_missed_tick_behavior(behavior);
    assert_eq!(interval.missed_tick_behavior(), behavior);
    (interval, start)
}

#[test]
fn burst_makes_up_every_missed_tick() {
    run(1, async || {
        let (mut interval, start) = overdue(MissedTickBehavior::Burst);
        for n in 0..4 {
            assert_eq!(tick_now(&mut interval), Some(start + PERIOD * n));
        }
        assert_eq!(interval.tick().await, start + PERIOD * 4);
    });
}

#[test]
fn delay_counts_a_whole_period_from_the_late_tick() {
    run(1, async || {
        let (mut interval, start) = overdue(MissedTickBehavior::Delay);
        let before = Instant::now();
        assert_eq!(tick_now(&mut interval), Some(start));
        let expected = before + PERIOD..=Instant::now() + PERIOD;
        assert!(expected.contains(&interval.tick().await));
    });
}

#[test]
fn skip_resumes_at_the_next_multiple_of_the_period() {
    run(1, async || {
        let (mut interval, start) = overdue(MissedTickBehavior::Skip);
        let before = Instant::now();
        assert_eq!(tick_now(&mut interval), Some(start));
        let expected = before..=Instant::now() + PERIOD;
        let next = interval.tick().await;
        assert!(expected.contains(&next));
        assert_eq!((next - start).as_nanos() % PERIOD.as_nanos(), 0);
    });
}

#[test]
fn each_reset_moves_the_next_tick() {
    run(1, async || {
        let mut interval = interval_at(Instant::now() + HOUR, ms(5));
        let resets: [(fn(&mut Interval), _); 3] = [
            (Interval::reset, ms(5)),
            (Interval::reset_immediately, ms(0)),
            (|interval| interval.reset_after(ms(9)), ms(9)),
        ];
        for (reset, delay) in resets {
            let before = Instant::now();
            reset(&mut interval);
            let expected = before + delay..=Instant::now() + delay;
            assert!(expected.contains(&interval.tick().await));
        }
        let deadline = Instant::now() + ms(3);
        interval.reset_at(deadline);
        assert_eq!(interval.tick().await, deadline);
        assert_eq!(interval.tick().await, deadline + ms(5));
    });
}

#[test]
fn an_abandoned_tick_is_not_lost() {
    run(1, async || {
        let mut interval = interval_at(Instant::now() + HOUR, HOUR);
        assert_eq!(tick_now(&mut interval), None);
        let mut waiter = task::spawn(());
        assert_pending!(waiter.enter(|cx, _| interval.poll_tick(cx)));
        let deadline = Instant::now() + ms(5);
        interval.reset_at(deadline);
        wait_until("the tick is due", || waiter.is_woken());
        let tick = assert_ready!(waiter.enter(|cx, _| interval.poll_tick(cx)));
        assert_eq!(tick, deadline);
    });
}

#[test]
fn a_huge_period_ticks_once() {
    use MissedTickBehavior::{Burst, Delay, Skip};
    run(1, async || {
        for behavior in [Burst, Delay, Skip] {
            let mut interval = interval_at(Instant::now() - ms(100), Duration::MAX);
            interval.set_missed_tick_behavior(behavior);
            assert!(tick_now(&mut interval).is_some());
            assert_eq!(tick_now(&mut interval), None);
            interval.reset();
            interval.reset_after(Duration::MAX);
            assert_eq!(tick_now(&mut interval), None);
        }
    });
}

#[test]
#[should_panic(expected = "period")]
fn a_zero_period_panics() {
    drop(interval(Duration::ZERO));
}
