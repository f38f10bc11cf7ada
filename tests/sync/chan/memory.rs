//! What a channel allocates and gives back. Each test runs alone, to count only its own.

use crate::support::*;
use futures::FutureExt;
use gpm::sync::chan;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use std::alloc::System;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// What a channel may keep, with room for the test harness.
const KEPT: usize = 100_000;

const BURST: usize = workload(100_000);

#[track_caller]
fn assert_keeps_little<R>(scenario: impl FnOnce() -> R) {
    let live_bytes = || {
        let stats = HEAP.stats();
        stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
    };
    let before = live_bytes();
    let _alive = scenario();
    let kept = live_bytes().saturating_sub(before);
    assert!(kept < KEPT, "{kept} bytes are kept");
}

#[test]
fn a_huge_capacity_allocates_nothing_up_front() {
    isolated(|| {
        for capacity in [1 << 30, usize::MAX] {
            assert_keeps_little(|| {
                let (tx, rx) = chan::bounded(capacity);
                tx.try_send(1_u64).unwrap();
                assert_eq!(tx.capacity(), Some(capacity));
                (tx, rx)
            });
        }
    });
}

#[test]
fn an_unbounded_channel_gives_memory_back_after_a_burst() {
    isolated(|| {
        let (tx, rx) = chan::unbounded();
        assert_keeps_little(|| {
            (0..BURST).for_each(|n| tx.try_send(n).unwrap());
            // One stays: a channel in steady use may never be empty.
            (0..BURST - 1).for_each(|n| assert_eq!(rx.try_recv(), Ok(n)));
        });
    });
}

#[test]
fn cancelled_waits_leave_nothing_behind() {
    isolated(|| {
        let (_tx, rx) = chan::bounded::<u8>(1);
        let wait = || {
            let mut receive = rx.recv();
            assert_eq!((&mut receive).now_or_never(), None);
            receive
        };
        let _oldest = wait();
        assert_keeps_little(|| (0..BURST).for_each(|_| drop(wait())));
        assert_keeps_little(|| drop(Vec::from_iter((0..BURST).map(|_| wait()))));
    });
}

#[test]
fn steady_traffic_allocates_nothing() {
    isolated(|| {
        let (tx, rx) = chan::bounded(1);
        let before = HEAP.stats().allocations;
        for n in 0..BURST {
            let mut receive = rx.recv();
            assert_eq!((&mut receive).now_or_never(), None);
            assert_eq!(tx.send(n).now_or_never(), Some(Ok(())));
            assert_eq!(receive.now_or_never(), Some(Some(n)));
        }
        assert!(HEAP.stats().allocations - before < 100);
    });
}
