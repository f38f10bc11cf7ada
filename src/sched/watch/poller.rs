//! The watches as one poller has them.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use super::{PollerId, TICK, Watch, change};
use crate::base::clock;
use crate::driver::netpoll::{Direction, Interest, Netpoll, Registration};
use crate::driver::timer::Timer;
use crate::g::{budget, wait};
use crate::sched::Sched;

pub(super) struct Poller {
    id: PollerId,
    /// `None` for the standby thread, which times its own ticks.
    sched: Option<Sched>,
    netpoll: Option<Arc<Netpoll>>,
    registered: HashMap<u64, Arc<Source>>,
    /// The watches that are not in the poller, and so are checked on each tick.
    ticked: HashMap<u64, Arc<Watch>>,
    timer: Option<Timer>,
}

impl Poller {
    pub(super) fn of_runtime(id: PollerId, sched: &Sched) -> Self {
        let netpoll = Some(Arc::clone(sched.driver.netpoll()));
        Self { sched: Some(sched.clone()), ..Self::new(id, netpoll) }
    }

    pub(super) fn new(id: PollerId, netpoll: Option<Arc<Netpoll>>) -> Self {
        let (registered, ticked) = Default::default();
        Self { id, sched: None, netpoll, registered, ticked, timer: None }
    }

    pub(super) fn sched(&self) -> Option<&Sched> {
        self.sched.as_ref()
    }

    pub(super) fn add(&mut self, watch: &Arc<Watch>, woken: &mut Vec<Waker>) {
        match self.register(watch) {
            Some(source) => {
                // This first call sets it waiting.
                woken.push(Arc::new(OnEvent(Arc::downgrade(&source))).into());
                self.registered.insert(watch.id, source);
            }
            None => {
                self.ticked.insert(watch.id, Arc::clone(watch));
                self.arm_timer();
            }
        }
    }

    pub(super) fn remove(&mut self, watch: u64) {
        self.registered.remove(&watch);
        self.ticked.remove(&watch);
    }

    fn register(&self, watch: &Arc<Watch>) -> Option<Arc<Source>> {
        let (netpoll, fd) = (self.netpoll.as_ref()?, Arc::clone(watch.fd.as_ref()?));
        let registration = Registration::borrowing(netpoll, fd.as_fd(), Interest::READABLE).ok()?;
        registration.mark_as_internal();
        Some(Arc::new(Source { poller: self.id, watch: Arc::clone(watch), fd, registration }))
    }

    pub(super) fn needs_ticks(&self) -> bool {
        !self.ticked.is_empty()
    }

    pub(super) fn tick(&mut self, woken: &mut Vec<Waker>) {
        woken.extend(self.ticked.values().cloned().map(Waker::from));
        self.timer = None;
        self.arm_timer();
    }

    fn arm_timer(&mut self) {
        if let Some(sched) = self.sched().filter(|_| self.needs_ticks() && self.timer.is_none()) {
            let on_tick = Arc::new(OnTick(self.id)).into();
            // In real time, so that a paused clock neither stops it nor jumps to it.
            self.timer = sched.arm_real_timer(clock::now() + TICK, on_tick).ok();
        }
    }
}

struct OnTick(PollerId);

impl Wake for OnTick {
    fn wake(self: Arc<Self>) {
        change(|registry, woken| registry.pollers.get_mut(&self.0).map(|own| own.tick(woken)));
    }
}

/// A watch's descriptor in one poller.
struct Source {
    poller: PollerId,
    watch: Arc<Watch>,
    fd: Arc<OwnedFd>,
    registration: Registration,
}

impl Source {
    /// Has `waker` woken at the next event. `false` if the poller has closed.
    fn wait(&self, waker: &Waker) -> bool {
        let cx = &mut Context::from_waker(waker);
        while let Poll::Ready(event) = self.registration.poll_ready(cx, Direction::Read) {
            let Ok(event) = event else { return false };
            // No event follows a hang-up.
            if self.registration.clear(&self.fd, event) {
                break;
            }
        }
        true
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.registration.give_up_borrowed(Some(self.fd.as_fd()));
    }
}

struct OnEvent(Weak<Source>);

impl Wake for OnEvent {
    fn wake(self: Arc<Self>) {
        let Some(source) = self.0.upgrade() else { return };
        // The wait is not that of a task which may be running on this thread.
        if !wait::aside(|| budget::unlimited(|| source.wait(&self.into()))) {
            change(|registry, woken| registry.replace_source(&source, woken));
        }
        // After the wait is set up, so that no event falls in between.
        Arc::clone(&source.watch).wake();
    }
}

impl super::Registry {
    /// Deals with a source whose poller has closed, at shutdown or because a sandbox refuses it.
    fn replace_source(&mut self, source: &Source, woken: &mut Vec<Waker>) {
        let Some(poller) = self.pollers.get_mut(&source.poller) else { return };
        if poller.sched().is_some_and(|sched| sched.is_closed()) {
            self.remove_poller(source.poller, woken);
        } else if poller.registered.remove(&source.watch.id).is_some() {
            poller.add(&source.watch, woken);
        }
    }
}
