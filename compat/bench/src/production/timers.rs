//! Many timers: the cost of firing them, and of arming one more.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};
use std::{mem, thread};

use tokio::runtime::Runtime;
use tokio::task::coop::unconstrained;
use tokio::time::{Duration, Instant, Sleep, interval_at, sleep};

use crate::tasks::run_all;
use crate::usage::{print_cpu_for_each, process_cpu};

/// Time for every task to start before the first beat.
const LEAD: Duration = Duration::from_millis(500);
const BEATING: Duration = Duration::from_secs(2);

/// Longer than any sample.
const FAR_OFF: Duration = Duration::from_secs(600);
const ARMING: Duration = Duration::from_millis(300);

/// Timers that are replaced. They are as many at each size, so the caller's own cache misses are too.
const REPLACED: usize = 1_000;

pub fn heartbeats(runtime: &Runtime, tasks: usize, period: Duration) {
    static BEATS: AtomicUsize = AtomicUsize::new(0);
    let start = Instant::now() + LEAD;
    let end = start + BEATING;
    let heart = |mut due: Instant| async move {
        let mut interval = interval_at(due, period);
        // One beat past the end, so that no task exits while the CPU time is measured.
        while interval.tick().await < end {
            assert!(Instant::now() >= due, "a beat was early");
            BEATS.fetch_add(1, Relaxed);
            due += period;
        }
        assert!(due >= end, "a beat was skipped");
    };
    // Seeded, so that both sides get the same moments.
    let mut rng = fastrand::Rng::with_seed(0);
    let hearts: Vec<_> = (0..tasks).map(|_| heart(start + period.mul_f64(rng.f64()))).collect();
    let all = runtime.spawn(run_all(hearts));

    let [(cpu_before, beats_before), (cpu, beats)] = [start, end].map(|moment| {
        thread::sleep(moment.saturating_duration_since(Instant::now()));
        (process_cpu(), BEATS.load(Relaxed))
    });
    runtime.block_on(all).expect("nothing cancels it");
    print_cpu_for_each(cpu - cpu_before, beats - beats_before);
}

struct NeverWoken;

impl Wake for NeverWoken {
    fn wake(self: Arc<Self>) {
        panic!("a timer fired early");
    }
}

pub fn arm_beside(runtime: &Runtime, others: usize) {
    // Without a budget, since a poll that finds it spent arms nothing.
    let task = runtime.spawn(unconstrained(async move {
        let target = Arc::new(NeverWoken);
        let waker = Waker::from(target.clone());
        let mut timers: Vec<_> = (0..others).map(|_| Some(arm(&waker))).collect();

        let (started, cpu_before, mut armed) = (Instant::now(), process_cpu(), 0);
        while started.elapsed() < ARMING {
            // One takes the place of an old timer, and one needs a place of its own.
            for timer in timers.iter_mut().take(REPLACED) {
                *timer = None;
                *timer = Some(arm(&waker));
                drop(arm(&waker));
                armed += 2;
            }
        }
        print_cpu_for_each(process_cpu() - cpu_before, armed);

        drop(waker);
        assert_eq!(Arc::strong_count(&target) - 1, others, "each armed timer holds the waker");
        timers
    }));
    // Cancelling them would only make the sample longer.
    mem::forget(runtime.block_on(task).expect("nothing cancels it"));
}

fn arm(waker: &Waker) -> Pin<Box<Sleep>> {
    let mut timer = Box::pin(sleep(FAR_OFF));
    assert!(timer.as_mut().poll(&mut Context::from_waker(waker)).is_pending());
    timer
}
