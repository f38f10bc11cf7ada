//! The blocking calls on one descriptor, made one at a time in the order in which they came.
//!
//! A call belongs to the queue and not to a job, so any thread can make the next one. A job only
//! sees to it that the queue gets as far as a certain call. Each runtime that has a call here has a
//! job of its own, so its shutdown waits for its own calls and those before them, and no others.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::backlog::Listing;
use crate::base::sync::{Condvar, Mutex, MutexGuard};
use crate::base::wake_all;
use crate::g::{self, Wait, wait};
use crate::runtime::{self, Handle, context};
use crate::sys::nowait::FileId;
use crate::task::JoinHandle;

/// After this long a job goes to the back of the pool's queue, where others may wait for a thread.
const SLICE: Duration = Duration::from_millis(10);

/// A call's place in its queue, from 1.
pub(crate) type Ticket = u64;

type Call = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    call_ended: Condvar,
}

#[derive(Default)]
struct State {
    /// Those that have not begun. `None` has been withdrawn.
    calls: VecDeque<Option<Call>>,
    last: Ticket,
    last_binding: Ticket,
    /// This call and all before it have ended.
    done: Ticket,
    is_calling: bool,
    /// The last binding call of each runtime that has a [`Job`].
    owed: HashMap<runtime::Id, Ticket>,
    /// For dumps.
    latest_job: Option<g::Id>,
    /// Threads that wait for `call_ended`.
    sleepers: usize,
    waiters: BTreeMap<WaiterKey, Waker>,
    waits_begun: u64,
}

/// The call that is awaited, and a serial number.
type WaiterKey = (Ticket, u64);

impl Queue {
    /// Queues a binding call: one that is made whatever becomes of the runtime. It fails, with
    /// nothing queued, if that has shut down already. `file` is the regular file that it changes.
    pub(crate) fn submit(
        self: &Arc<Self>,
        file: Option<FileId>,
        call: impl FnOnce() + Send + 'static,
    ) -> io::Result<Ticket> {
        let runtime = Handle::current();
        if !runtime.takes_jobs() {
            return Err(crate::driver::netpoll::shut_down());
        }
        let mut state = self.state.lock();
        let ticket = state.push(Box::new(call));
        state.last_binding = ticket;
        if state.owed.insert(runtime.id(), ticket).is_none() {
            // Listed under the lock, so before any other call that this job serves is reported.
            let listing = Some(Listing::new(self, &runtime, file));
            drop(state);
            Job { queue: Arc::clone(self), runtime, listing }.start();
        }
        Ok(ticket)
    }

    /// Queues a read. It may never return, so shutdown does not wait for it. If the job gives an
    /// error, the read may have been withdrawn.
    pub(crate) fn submit_read(
        self: &Arc<Self>,
        read: impl FnOnce() + Send + 'static,
    ) -> (Ticket, JoinHandle<()>) {
        let runtime = Handle::current();
        let ticket = self.state.lock().push(Box::new(read));
        let read = QueuedRead(Arc::clone(self), ticket);
        let job = runtime.spawn_abandonable(move || read.run());
        self.state.lock().latest_job = Some(job.id());
        (ticket, job)
    }

    /// Sees to it that a wait for the binding calls so far depends on no other runtime's pool.
    pub(crate) fn serve_here(self: &Arc<Self>) {
        let state = self.state.lock();
        let is_served = state.done >= state.last_binding
            || context::entered().is_some_and(|runtime| state.owed.contains_key(&runtime.id()));
        drop(state);
        if !is_served {
            // If this runtime has shut down, only the other is left.
            let _ = self.submit(None, || ());
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.done == state.last
    }

    /// The last call that [`submit`](Self::submit) has queued.
    pub(crate) fn last_binding(&self) -> Ticket {
        self.state.lock().last_binding
    }

    pub(super) fn done(&self) -> Ticket {
        self.state.lock().done
    }

    /// Blocks until the binding calls so far have ended, and makes them itself if nobody else does.
    pub(crate) fn finish(&self) {
        self.finish_through(self.last_binding());
    }

    fn finish_through(&self, ticket: Ticket) {
        let mut state = self.state.lock();
        while state.done < ticket {
            if state.is_calling {
                state.sleepers += 1;
                state = self.call_ended.wait(state, None).0;
                state.sleepers -= 1;
                continue;
            }
            let call =
                state.calls.pop_front().flatten().expect("`move_on` skips what is withdrawn");
            state.is_calling = true;
            drop(state);
            call();
            state = self.state.lock();
            state.is_calling = false;
            state.done += 1;
            self.move_on(state);
            state = self.state.lock();
        }
    }

    /// Skips the calls that have been withdrawn, and wakes those whose call has ended.
    fn move_on(&self, mut state: MutexGuard<'_, State>) {
        while !state.is_calling && state.calls.pop_front_if(|call| call.is_none()).is_some() {
            state.done += 1;
        }
        if state.calls.is_empty() {
            // A burst may have made it large.
            state.calls.shrink_to(8);
        }
        let (done, mut woken) = (state.done, Vec::new());
        while let Some(waiter) = state.waiters.first_entry().filter(|first| first.key().0 <= done) {
            woken.push(waiter.remove());
        }
        let has_sleepers = state.sleepers > 0;
        drop(state);
        if has_sleepers {
            self.call_ended.notify_all();
        }
        wake_all(&mut woken);
    }
}

impl State {
    fn push(&mut self, call: Call) -> Ticket {
        self.calls.push_back(Some(call));
        self.last += 1;
        self.last
    }
}

/// One runtime's duty to see its binding calls made.
struct Job {
    queue: Arc<Queue>,
    runtime: Handle,
    /// `None` once nothing is owed.
    listing: Option<Listing>,
}

impl Job {
    fn start(self) {
        let (queue, runtime) = (Arc::clone(&self.queue), self.runtime.clone());
        let id = runtime.spawn_binding(|| self.run()).id();
        queue.state.lock().latest_job = Some(id);
    }

    fn run(mut self) {
        let started = Instant::now();
        while self.serve() {
            if started.elapsed() > SLICE {
                return self.start();
            }
        }
    }

    /// Has the calls made that are owed now. `false` if there were none, which ends the duty.
    fn serve(&mut self) -> bool {
        if self.listing.is_none() {
            return false;
        }
        let mut state = self.queue.state.lock();
        let owed = state.owed[&self.runtime.id()];
        if state.done < owed {
            drop(state);
            self.queue.finish_through(owed);
            return true;
        }
        state.owed.remove(&self.runtime.id());
        drop(state);
        self.listing = None;
        false
    }
}

/// The pool drops a job if it has just closed, or can get no thread. The calls are then made here.
impl Drop for Job {
    fn drop(&mut self) {
        while self.serve() {}
    }
}

/// Dropping it withdraws the read, unless that has begun.
struct QueuedRead(Arc<Queue>, Ticket);

impl QueuedRead {
    fn run(self) {
        self.0.finish_through(self.1);
    }
}

impl Drop for QueuedRead {
    fn drop(&mut self) {
        let Self(queue, ticket) = self;
        let mut state = queue.state.lock();
        let behind_it = (state.last - *ticket) as usize;
        let _read = state.calls.iter_mut().nth_back(behind_it).map(Option::take);
        queue.move_on(state);
    }
}

/// One caller's wait for a queue. Only the end of the call that it awaits wakes it.
pub(crate) struct Waiter {
    queue: Arc<Queue>,
    key: Option<WaiterKey>,
}

impl Waiter {
    pub(crate) fn new(queue: Arc<Queue>) -> Self {
        Self { queue, key: None }
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    /// The call for which the last poll waited.
    pub(super) fn awaited(&self) -> Option<Ticket> {
        self.key.map(|(ticket, _)| ticket)
    }

    /// Waits for the calls that were there when this wait began, and for `own`. It does not wait
    /// for the queue to empty, which others could prevent for ever.
    pub(crate) fn poll_earlier(&mut self, cx: &Context<'_>, own: Ticket) -> Poll<()> {
        let earlier = self.awaited().unwrap_or_else(|| self.queue.state.lock().last);
        self.poll_through(cx, earlier.max(own))
    }

    /// Waits until the call with this ticket has ended.
    pub(crate) fn poll_through(&mut self, cx: &Context<'_>, ticket: Ticket) -> Poll<()> {
        if self.key.is_none() && self.queue.done() >= ticket {
            return Poll::Ready(());
        }
        // Both are dropped after the guard: cloning and dropping a waker are user code.
        let (waker, _old);
        waker = cx.waker().clone();
        let mut state = self.queue.state.lock();
        _old = self.key.take().and_then(|key| state.waiters.remove(&key));
        if state.done >= ticket {
            return Poll::Ready(());
        }
        state.waits_begun += 1;
        let key = *self.key.insert((ticket, state.waits_begun));
        state.waiters.insert(key, waker);
        wait::note(state.latest_job.map_or(Wait::Other, Wait::Join), None);
        Poll::Pending
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let waker = self.key.and_then(|key| self.queue.state.lock().waiters.remove(&key));
        drop(waker);
    }
}
