//! Checks on every future: polled by one thread at a time, never after its end, and dropped once.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::task::{Context, Poll};

const IDLE: u8 = 1;
const POLLING: u8 = 2;
const ENDED: u8 = 3;
const DROPPED: u8 = 4;

/// Threads write different pages, and with `Relaxed`, so the books order nothing for the runtime.
#[repr(align(128))]
struct Page {
    created: AtomicU64,
    dropped: AtomicU64,
    /// Each future's mark goes in twice, so a leak and a double drop cannot cancel out.
    marks: AtomicU64,
}

static PAGES: [Page; 64] = [const {
    Page { created: AtomicU64::new(0), dropped: AtomicU64::new(0), marks: AtomicU64::new(0) }
}; 64];

fn page() -> &'static Page {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: Cell<Option<usize>> = const { Cell::new(None) });
    OWN.set(OWN.get().or_else(|| Some(NEXT.fetch_add(1, Relaxed) % PAGES.len())));
    &PAGES[OWN.get().unwrap()]
}

pub fn created() -> u64 {
    PAGES.iter().map(|page| page.created.load(Relaxed)).sum()
}

pub fn dropped() -> u64 {
    PAGES.iter().map(|page| page.dropped.load(Relaxed)).sum()
}

pub fn assert_balanced() {
    assert_eq!(created(), dropped(), "futures were leaked or dropped twice");
    let marks = PAGES.iter().fold(0, |all, page| all ^ page.marks.load(Relaxed));
    assert_eq!(marks, 0, "one future was leaked and another dropped twice");
}

/// Stands for one value that has to be dropped exactly once.
pub struct Entry {
    mark: u64,
    state: AtomicU8,
}

impl Entry {
    pub fn new() -> Self {
        let (page, mark) = (page(), fastrand::u64(..));
        page.created.fetch_add(1, Relaxed);
        page.marks.fetch_xor(mark, Relaxed);
        Self { mark, state: AtomicU8::new(IDLE) }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let state = self.state.swap(DROPPED, Relaxed);
        assert!(matches!(state, IDLE | ENDED), "a future was dropped in state {state}");
        let page = page();
        page.marks.fetch_xor(self.mark, Relaxed);
        page.dropped.fetch_add(1, Relaxed);
    }
}

pin_project_lite::pin_project! {
    pub struct Checked<F> {
        #[pin]
        future: F,
        entry: Entry,
    }
}

pub fn checked<F>(future: F) -> Checked<F> {
    Checked { future, entry: Entry::new() }
}

impl<F: Future> Future for Checked<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        /// A panic ends the future too.
        struct Leave<'a>(&'a AtomicU8, u8);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.store(self.1, Relaxed);
            }
        }
        let this = self.project();
        let state = this.entry.state.swap(POLLING, Relaxed);
        assert_eq!(state, IDLE, "a future was polled twice at once, or after its end");
        let mut leave = Leave(&this.entry.state, ENDED);
        let polled = this.future.poll(cx);
        if polled.is_pending() {
            leave.1 = IDLE;
        }
        polled
    }
}
