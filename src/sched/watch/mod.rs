//! Descriptors that belong to the process, and that every runtime's poller watches.
//!
//! Signals and dropped children belong to no runtime. A thread of their own would serve them, but
//! some programs must stay single-threaded, as for `unshare`. One chosen runtime would not do
//! either, since it may be stuck, or have nobody in `block_on`. So each runtime has each descriptor
//! in its poller, and calls its *check* on an event. None depends on what another does.
//!
//! Only when no runtime can be counted on does the [`standby`] thread run one more poller. A poller
//! that cannot watch a descriptor calls its check every [`TICK`] instead.

mod poller;
mod standby;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::{io, ptr};

use slab::Slab;

use super::{Sched, Shared};
use crate::base::clock::Nanos;
use crate::base::process::Process;
use crate::base::wake_all;
use crate::sys::PerProcess;
use poller::Poller;
use standby::Standby;

/// Too short for a person to notice, and long enough to cost next to nothing.
const TICK: Nanos = 50_000_000;

/// The lock is `std`'s even in a loom model, as it is a static.
static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();

/// The address of a runtime's scheduler, or [`STANDBY`].
type PollerId = usize;

const STANDBY: PollerId = 0;

#[derive(Default)]
struct Registry {
    watches: HashMap<u64, Arc<Watch>>,
    last_watch: u64,
    pollers: HashMap<PollerId, Poller>,
    /// For each [`Reliance`], the poller that it counts on, unless that has gone.
    relying: Slab<Option<(PollerId, Waker)>>,
    standby: Standby,
}

/// What a check tells.
#[derive(PartialEq)]
pub(crate) enum Checked {
    KeepWatching,
    Done,
}

/// When a watch is worth a thread, if there is no runtime.
#[derive(PartialEq)]
pub(crate) enum Needed {
    UntilDone,
    /// Only while someone holds a [`Reliance`].
    WhileReliedOn,
}

struct Watch {
    id: u64,
    fd: Option<Arc<OwnedFd>>,
    needed: Needed,
    check: Box<dyn Fn() -> Checked + Send + Sync>,
}

/// Makes the check.
impl Wake for Watch {
    fn wake(self: Arc<Self>) {
        if (self.check)() == Checked::Done {
            change(|registry, _| {
                registry.watches.remove(&self.id);
                registry.pollers.values_mut().for_each(|poller| poller.remove(self.id));
                registry.standby.review();
            });
        }
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// Changes the registry, and then calls the wakers that the change has collected.
fn change<R>(action: impl FnOnce(&mut Registry, &mut Vec<Waker>) -> R) -> R {
    let mut woken = Vec::new();
    let result = action(&mut registry(), &mut woken);
    wake_all(&mut woken);
    result
}

/// Has `check` called after each event that says `fd` is readable, or on each tick if there is no
/// `fd`. It may also be called for nothing, on any thread, and on several at once.
pub(crate) fn add(
    fd: Option<Arc<OwnedFd>>,
    needed: Needed,
    check: impl Fn() -> Checked + Send + Sync + 'static,
) {
    change(|registry, woken| {
        registry.last_watch += 1;
        let watch = Arc::new(Watch { id: registry.last_watch, fd, needed, check: Box::new(check) });
        registry.pollers.values_mut().for_each(|poller| poller.add(&watch, woken));
        registry.watches.insert(watch.id, watch);
        registry.start_standby_if_needed();
    });
}

impl Registry {
    fn insert_poller(&mut self, id: PollerId, mut poller: Poller, woken: &mut Vec<Waker>) {
        self.watches.values().for_each(|watch| poller.add(watch, woken));
        self.pollers.insert(id, poller);
    }

    fn remove_poller(&mut self, id: PollerId, woken: &mut Vec<Waker>) {
        if self.pollers.remove(&id).is_none() {
            return;
        }
        for (_, relying) in &mut self.relying {
            woken.extend(relying.take_if(|(on, _)| *on == id).map(|(_, waker)| waker));
        }
        self.start_standby_if_needed();
    }

    /// A runtime that will go on polling while a caller in the `entered` one waits.
    fn reliable_runtime(&self, entered: Option<&Sched>) -> Option<PollerId> {
        let own = entered
            .filter(|sched| sched.current_thread().is_none_or(|one| one.is_driven()))
            .map(id_of);
        own.filter(|own| self.pollers.contains_key(own)).or_else(|| {
            let has_threads =
                |poller: &Poller| poller.sched().is_some_and(|s| !s.is_current_thread());
            self.pollers.iter().find_map(|(id, poller)| has_threads(poller).then_some(*id))
        })
    }
}

fn id_of(sched: &Sched) -> PollerId {
    ptr::from_ref::<Shared>(sched).addr()
}

/// A runtime's part in the watching, which ends when this is dropped.
pub(super) struct Watching(Sched);

impl Watching {
    pub(super) fn begin(sched: &Sched) -> Self {
        change(|registry, woken| {
            let id = id_of(sched);
            registry.insert_poller(id, Poller::of_runtime(id, sched), woken);
            registry.standby.review();
        });
        Self(sched.clone())
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        change(|registry, woken| registry.remove_poller(id_of(&self.0), woken));
    }
}

/// Keeps some poller at work for a caller that waits on a check.
pub(crate) struct Reliance {
    key: usize,
    process: Process,
}

impl Reliance {
    /// `waker` is woken if that poller goes, and its owner then has to ask again.
    ///
    /// It fails if the standby thread is needed and the OS refuses it.
    pub(crate) fn new(entered: Option<&Sched>, waker: &Waker) -> io::Result<Self> {
        // Declared before the guard: cloning and dropping a waker are user code.
        let waker = waker.clone();
        let mut registry = registry();
        let on = match registry.reliable_runtime(entered) {
            Some(runtime) => runtime,
            None => registry.standby.retain().map(|()| STANDBY)?,
        };
        Ok(Self { key: registry.relying.insert(Some((on, waker))), process: Process::current() })
    }
}

impl Drop for Reliance {
    fn drop(&mut self) {
        if self.process.is_ancestor() {
            return;
        }
        let mut registry = registry();
        let relying = registry.relying.remove(self.key);
        if let Some((STANDBY, _)) = relying {
            registry.standby.release();
        }
        // The waker is dropped after the guard.
        drop(registry);
    }
}
