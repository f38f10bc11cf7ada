//! loom models of the state word, on real cells.
//!
//! The run queue here is invisible to loom, so it orders nothing: whatever one thread sees of
//! another's work on a G, the state word has to carry.

mod dump;
mod shards;

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};

use loom::cell::Cell;
use loom::sync::atomic::AtomicBool;
use loom::thread;

use super::cell::Header;
use super::{Arena, Id, JoinError, JoinHandle, Kind, Next, Runnable, Schedule};
use super::{bind_thread_cache, create, flush_thread_cache};

/// A runtime whose Gs are run by whichever thread asks.
struct Rig {
    arena: Arc<Arena>,
    queue: Mutex<Vec<Runnable>>,
}

impl Schedule for Rig {
    fn schedule_here(g: Runnable) -> Result<(), Runnable> {
        Err(g)
    }

    fn schedule(&self, g: Runnable) {
        self.queue.lock().unwrap().push(g);
    }

    fn is_in_syscall(&self, _: Id) -> bool {
        false
    }
}

impl Rig {
    /// Explores `scenario`, and checks each time that every cell came back to the arena.
    fn model(scenario: impl Fn(&Arc<Self>) + Send + Sync + 'static) {
        Self::explore(loom::model::Builder::new(), 1, scenario);
    }

    /// As `model`, with at most `preemptions`.
    fn bounded(preemptions: usize, scenario: impl Fn(&Arc<Self>) + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(preemptions);
        Self::explore(builder, 1, scenario);
    }

    fn explore(
        builder: loom::model::Builder,
        procs: usize,
        scenario: impl Fn(&Arc<Self>) + Send + Sync + 'static,
    ) {
        builder.check(move || {
            let new = |this: &Weak<Self>| Self {
                arena: Arena::new(this.clone(), procs),
                queue: Mutex::default(),
            };
            let rig = Arc::new_cyclic(new);
            scenario(&rig);
            flush_thread_cache(&rig.arena);
            rig.arena.close();
            assert_eq!(Arc::strong_count(&rig.arena), 1, "a cell was never recycled");
        });
    }

    fn thread<R: 'static>(
        self: &Arc<Self>,
        body: impl FnOnce(&Self) -> R + 'static,
    ) -> thread::JoinHandle<R> {
        let rig = Arc::clone(self);
        thread::spawn(move || {
            let result = body(&rig);
            flush_thread_cache(&rig.arena);
            result
        })
    }

    /// Makes a G whose first poll is `Pending`, and makes that poll. Later ones ask `is_ready`.
    fn waiting(&self, is_ready: impl Fn() -> bool + Send + 'static) -> Task {
        let (future, output) = (Arc::<Drops>::default(), Arc::<Drops>::default());
        let exported = Arc::new(Mutex::new(None));
        let (held, mut value) = (Tracked(Arc::clone(&future)), Some(Tracked(Arc::clone(&output))));
        let mut export = Some(Arc::clone(&exported));
        let poll = move |cx: &mut Context<'_>| {
            assert_eq!(held.0.count(), 0, "a dropped future was polled");
            if let Some(export) = export.take() {
                *export.lock().unwrap() = Some(cx.waker().clone());
            } else if is_ready() {
                return Poll::Ready(value.take().expect("a finished future was polled"));
            }
            Poll::Pending
        };
        // Boxed, so that every G here has the same class and can reuse another's cell.
        let (g, join) =
            create(&self.arena, Kind::Task, Box::pin(poll_fn(poll)), Location::caller());
        assert!(matches!(g.run(), Next::Nothing));
        let waker = exported.lock().unwrap().take().unwrap();
        Task { join, waker, future, output }
    }

    /// As `waiting`, and then wakes it and takes its `Runnable`.
    fn runnable(&self, is_ready: impl Fn() -> bool + Send + 'static) -> (Runnable, Task) {
        let task = self.waiting(is_ready);
        task.waker.wake_by_ref();
        (self.pop().unwrap(), task)
    }

    fn pop(&self) -> Option<Runnable> {
        self.queue.lock().unwrap().pop()
    }

    fn run_queued(&self) {
        while let Some(g) = self.pop() {
            run(g);
        }
    }
}

fn run(mut g: Runnable) {
    while let Next::Itself(again) | Next::Joiner(again) = g.run() {
        g = again;
    }
}

struct Task {
    join: JoinHandle<Tracked>,
    waker: Waker,
    future: Arc<Drops>,
    output: Arc<Drops>,
}

/// Counts drops in plain memory, so loom also reports a read that the drop is not ordered with.
#[derive(Default)]
struct Drops(Cell<usize>);

// SAFETY: loom runs one thread at a time, and fails the model on an unordered access.
#[allow(unsafe_code)]
unsafe impl Sync for Drops {}

impl Drops {
    fn count(&self) -> usize {
        self.0.get()
    }
}

struct Tracked(Arc<Drops>);

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.0.set(self.0.count() + 1);
    }
}

#[derive(Default)]
struct Joiner {
    wakes: AtomicUsize,
}

impl Wake for Joiner {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Relaxed);
    }
}

impl Joiner {
    fn poll<T>(self: &Arc<Self>, join: &mut JoinHandle<T>) -> Poll<Result<T, JoinError>> {
        Pin::new(join).poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }
}

fn outcome<T>(mut join: JoinHandle<T>) -> Result<T, JoinError> {
    match Arc::<Joiner>::default().poll(&mut join) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => panic!("the G never ended"),
    }
}

fn is_cancelled<T>(join: JoinHandle<T>) -> bool {
    outcome(join).is_err_and(|error| error.is_cancelled())
}

#[test]
fn a_wake_at_any_point_leads_to_a_poll_that_sees_its_cause() {
    for wake in [Waker::wake, |waker: Waker| waker.wake_by_ref()] {
        Rig::model(move |rig| {
            let cause = Arc::new(AtomicBool::new(false));
            let seen = Arc::clone(&cause);
            let (g, Task { join, waker, future, output }) =
                rig.runnable(move || seen.load(Relaxed));
            let waking = rig.thread(move |rig| {
                cause.store(true, Relaxed);
                wake(waker);
                rig.run_queued();
            });
            run(g);
            waking.join().unwrap();
            assert!(outcome(join).is_ok());
            assert_eq!((future.count(), output.count()), (1, 1));
        });
    }
}

#[test]
fn a_g_that_wakes_itself_as_another_thread_wakes_it_is_queued_once() {
    Rig::model(|rig| {
        let own = Arc::new(Mutex::new(None::<Waker>));
        let its_own = Arc::clone(&own);
        let (g, Task { join, waker, .. }) = rig.runnable(move || {
            let waker = its_own.lock().unwrap().take();
            waker.inspect(Waker::wake_by_ref).is_none()
        });
        *own.lock().unwrap() = Some(waker.clone());
        let waking = rig.thread(|_| waker.wake());
        let Next::Itself(again) = g.run() else { panic!("its own wake was lost") };
        waking.join().unwrap();
        assert!(rig.pop().is_none() && matches!(again.run(), Next::Nothing));
        assert!(outcome(join).is_ok());
    });
}

#[test]
fn racing_wakes_and_an_abort_queue_a_g_once() {
    Rig::model(|rig| {
        let Task { join, waker, future, .. } = rig.waiting(|| false);
        let wakers = [waker.clone(), waker].map(|waker| rig.thread(|_| waker.wake()));
        join.abort();
        wakers.into_iter().for_each(|waking| waking.join().unwrap());
        assert_eq!(rig.queue.lock().unwrap().len(), 1);
        rig.run_queued();
        assert!(is_cancelled(join));
        assert_eq!(future.count(), 1);
    });
}

#[test]
fn an_abort_at_any_point_ends_the_g() {
    for finishes in [false, true] {
        Rig::model(move |rig| {
            let (g, Task { join, future, output, .. }) = rig.runnable(move || finishes);
            let handle = join.abort_handle();
            let aborting = rig.thread(move |rig| {
                handle.abort();
                rig.run_queued();
            });
            run(g);
            aborting.join().unwrap();
            assert!(is_cancelled(join) || finishes);
            assert_eq!((future.count(), output.count()), (1, 1));
        });
    }
}

#[test]
fn a_joiner_gets_the_output_or_its_latest_waker_is_woken() {
    Rig::model(|rig| {
        let (g, Task { mut join, future, output, .. }) = rig.runnable(|| true);
        let (old, new) = (Arc::<Joiner>::default(), Arc::<Joiner>::default());
        let running = rig.thread(|_| run(g));
        let mut polled = old.poll(&mut join);
        if polled.is_pending() {
            polled = new.poll(&mut join);
        }
        if polled.is_ready() {
            assert_eq!((future.count(), output.count()), (1, 0));
        }
        running.join().unwrap();
        if polled.is_pending() {
            assert_eq!((old.wakes.load(Relaxed), new.wakes.load(Relaxed)), (0, 1));
            polled = new.poll(&mut join);
        }
        assert!(matches!(polled, Poll::Ready(Ok(_))));
        drop((polled, join));
        assert_eq!(output.count(), 1);
        assert_eq!((Arc::strong_count(&old), Arc::strong_count(&new)), (1, 1), "a waker leaked");
    });
}

#[test]
fn detaching_at_any_point_drops_the_output_and_the_joiners_waker_once() {
    for was_polled in [false, true] {
        Rig::model(move |rig| {
            let (g, Task { mut join, waker, future, output }) = rig.runnable(|| true);
            drop(waker);
            let joiner = Arc::<Joiner>::default();
            if was_polled {
                assert!(joiner.poll(&mut join).is_pending());
            }
            let detaching = rig.thread(|_| drop(join));
            run(g);
            detaching.join().unwrap();
            assert_eq!((future.count(), output.count()), (1, 1));
            assert_eq!(Arc::strong_count(&joiner), 1, "the waker leaked");
        });
    }
}

#[test]
fn shutdown_cancels_a_g_that_is_being_woken_and_polled() {
    Rig::model(|rig| {
        let Task { join, waker, future, .. } = rig.waiting(|| false);
        let running = rig.thread(|rig| {
            waker.wake();
            rig.run_queued();
        });
        rig.arena.cancel_all();
        running.join().unwrap();
        assert!(is_cancelled(join));
        assert_eq!(future.count(), 1);
    });
}

#[test]
fn shutdown_leaves_no_destructor_to_a_waker() {
    Rig::model(|rig| {
        let Task { waker, future, .. } = rig.waiting(|| false);
        let waking = rig.thread(|rig| {
            waker.wake();
            drop(rig.pop());
        });
        rig.arena.cancel_all();
        assert_eq!(future.count(), 1);
        waking.join().unwrap();
    });
}

#[test]
fn shutdown_and_a_detached_gs_last_poll_end_it_once() {
    Rig::model(|rig| {
        let (g, Task { join, waker, future, output }) = rig.runnable(|| true);
        drop((join, waker));
        let closing = rig.thread(|rig| rig.arena.cancel_all());
        run(g);
        closing.join().unwrap();
        assert_eq!((future.count(), output.count()), (1, 1));
    });
}

#[test]
fn shutdown_sees_the_whole_of_a_g_that_is_being_made() {
    Rig::model(|rig| {
        // With a cell in its cache, the spawner takes no lock that the walk takes.
        run(create(&rig.arena, Kind::Task, async {}, Location::caller()).0);
        let closing = rig.thread(|rig| rig.arena.cancel_all());
        let (g, join) = create(&rig.arena, Kind::Task, async {}, Location::caller());
        closing.join().unwrap();
        let was_seized = join.is_finished();
        run(g);
        assert_eq!(is_cancelled(join), was_seized);
    });
}

/// Gives up one reference to a cell.
type Release = Box<dyn FnOnce()>;

/// Exactly one of two racing `releases` recycles `cell`, and it is ordered after the other and
/// after the drops of the `future` and the `output`.
fn race_to_recycle(
    rig: &Arc<Rig>,
    cell: NonNull<Header>,
    [future, output]: [Arc<Drops>; 2],
    releases: [Release; 2],
) {
    let last_uses = [Arc::default(), Arc::default(), future, output];
    let [ours, theirs] = [0, 1].map(|side| {
        let last_uses = last_uses.clone();
        move |rig: &Rig, release: Release| {
            drop(Tracked(Arc::clone(&last_uses[side])));
            release();
            // A thread's cache gives it the cell back if, and only if, that thread recycled it.
            let (g, join) = create(&rig.arena, Kind::Task, Box::pin(async {}), Location::caller());
            if g.0.0 == cell {
                assert_eq!(last_uses.map(|uses| uses.count()), [1; 4]);
            }
            (g, join)
        }
    });
    let [our_release, their_release] = releases;
    let releasing = rig.thread(move |rig| {
        bind_thread_cache(&rig.arena);
        theirs(rig, their_release)
    });
    let next = [ours(rig, our_release), releasing.join().unwrap()];
    assert_eq!(next.iter().filter(|(g, _)| g.0.0 == cell).count(), 1);
    for (g, join) in next {
        run(g);
        assert!(outcome(join).is_ok(), "the old G's abort reached the new one");
    }
}

#[test]
fn a_gs_last_poll_races_its_last_reference_to_recycle_the_cell() {
    let keep_one: [fn(Task) -> Release; 4] = [
        |Task { waker, .. }| Box::new(|| waker.wake()),
        |Task { waker, .. }| Box::new(|| drop(waker)),
        |Task { join, .. }| Box::new(|| drop(join)),
        |Task { join, .. }| {
            let handle = join.abort_handle();
            Box::new(move || handle.abort())
        },
    ];
    for keep in keep_one {
        Rig::model(move |rig| {
            let (g, task) = rig.runnable(|| true);
            let dropped = [Arc::clone(&task.future), Arc::clone(&task.output)];
            race_to_recycle(rig, g.0.0, dropped, [Box::new(|| run(g)), keep(task)]);
        });
    }
}

#[test]
fn a_dead_gs_handle_and_waker_race_to_recycle_the_cell() {
    Rig::model(|rig| {
        let (g, Task { join, waker, future, output }) = rig.runnable(|| true);
        let cell = g.0.0;
        run(g);
        let releases: [Release; 2] = [Box::new(|| drop(join)), Box::new(|| drop(waker))];
        race_to_recycle(rig, cell, [future, output], releases);
    });
}
