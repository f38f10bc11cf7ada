//! sysmon serves timers and sockets when no M does. Until shutdown it calls no waker that
//! could block.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::base::clock::Nanos;
use crate::base::{Parker, wake_all};
use crate::g;
use crate::sched::MultiThread;
use crate::threads::Role;
use crate::threads::bound::STALL;

#[derive(Default)]
pub(super) struct StandIn {
    woken: Vec<Waker>,
    has_helper: Arc<AtomicBool>,
}

impl StandIn {
    pub(super) fn serve(&mut self, sched: &MultiThread, any_stuck: bool, now: Nanos) {
        let was_polled = sched.driver.take_was_polled();
        sched.driver.stand_in(!was_polled, &mut self.woken);
        // An M that is woken for nothing goes on to wait in the poller.
        let needs_m = !self.woken.is_empty() || any_stuck && !was_polled;
        let wake = |waker| match g::wake_if_of(waker, &*sched.arena) {
            Ok(g) => g,
            Err(waker) => {
                if Parker::is_behind(&waker) {
                    waker.wake()
                } else {
                    sched.deferred.push(waker, now)
                }
                None
            }
        };
        if !self.woken.is_empty() {
            // Among the injected they would get ahead of the Gs whose timers an M has fired.
            sched.global.late.extend(Vec::from_iter(self.woken.drain(..).filter_map(wake)));
        }
        if needs_m {
            sched.notify();
        }
    }

    /// With every P stuck for good, a thread in `block_on` may be waiting for a deferred waker.
    pub(super) fn rescue_deferred(&self, sched: &MultiThread, now: Nanos) {
        if now.saturating_sub(sched.deferred.since()) < STALL || self.has_helper.swap(true, Relaxed)
        {
            return;
        }
        let (its_sched, has_helper) = (sched.to_arc(), Arc::clone(&self.has_helper));
        let helper = sched.threads.spawn(Role::Waker, move || {
            wake_deferred(&its_sched);
            has_helper.store(false, Relaxed);
        });
        if helper.is_err() {
            self.has_helper.store(false, Relaxed);
        }
    }
}

pub(super) fn wake_deferred(sched: &MultiThread) {
    let mut woken = Vec::new();
    sched.deferred.take(&mut woken);
    wake_all(&mut woken);
}
