//! The thread that watches while no runtime can be counted on to, and ends once one can.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use super::poller::Poller;
use super::{Needed, Registry, STANDBY, TICK, change, registry};
use crate::base::clock::{self, NEVER, Nanos};
use crate::base::wake_all;
use crate::driver::netpoll::Netpoll;

#[derive(Default)]
pub(super) struct Standby {
    is_running: bool,
    /// The thread's poller, if it has one.
    netpoll: Option<Arc<Netpoll>>,
    reliances: usize,
    /// It stays a tick beyond the last reliance, since a `select!` loop drops one on each turn.
    stays_until: Nanos,
}

impl Standby {
    fn start(&mut self) -> io::Result<()> {
        if !self.is_running {
            crate::sys::spawn_with_signals_blocked(
                thread::Builder::new().name("gpm-standby".into()),
                run,
            )?;
            self.is_running = true;
        }
        Ok(())
    }

    pub(super) fn retain(&mut self) -> io::Result<()> {
        self.start().map(|()| self.reliances += 1)
    }

    pub(super) fn release(&mut self) {
        self.reliances -= 1;
        if self.reliances == 0 {
            self.stays_until = clock::now() + TICK;
            self.review();
        }
    }

    /// Makes the thread look at the registry again. Nobody else polls there, so nobody can swallow
    /// the interrupt.
    pub(super) fn review(&self) {
        if let Some(netpoll) = &self.netpoll {
            netpoll.interrupt();
        }
    }
}

impl Registry {
    pub(super) fn start_standby_if_needed(&mut self) {
        self.standby.review();
        if self.has_work_and_no_runtime() {
            // If the OS refuses, the next watch tries again, and the next runtime does the work.
            let _ = self.standby.start();
        }
    }

    fn has_work_and_no_runtime(&self) -> bool {
        self.pollers.keys().all(|&id| id == STANDBY)
            && self.watches.values().any(|watch| watch.needed == Needed::UntilDone)
    }

    /// When the thread has to look again at the latest; `None` once it has been dismissed.
    fn standby_deadline(&mut self, next_tick: Nanos) -> Option<Nanos> {
        let is_needed = self.standby.reliances > 0 || self.has_work_and_no_runtime();
        if !is_needed && clock::now() >= self.standby.stays_until {
            self.pollers.remove(&STANDBY);
            self.standby = Standby::default();
            return None;
        }
        let tick = if self.pollers[&STANDBY].needs_ticks() { next_tick } else { NEVER };
        Some(if is_needed { tick } else { tick.min(self.standby.stays_until) })
    }
}

fn run() {
    // Without one, as at the descriptor limit, every watch is checked on each tick.
    let netpoll = Netpoll::new().ok().map(Arc::new);
    change(|registry, woken| {
        registry.standby.netpoll = netpoll.clone();
        registry.insert_poller(STANDBY, Poller::new(STANDBY, netpoll.clone()), woken);
    });
    let (mut woken, mut next_tick) = (Vec::new(), clock::now());
    loop {
        let Some(deadline) = registry().standby_deadline(next_tick) else { return };
        match &netpoll {
            Some(netpoll) => netpoll.wait(|| false, || deadline, &mut woken),
            None => thread::park_timeout(Duration::from_nanos(TICK)),
        }
        if clock::now() >= next_tick {
            next_tick = clock::now() + TICK;
            registry().pollers.get_mut(&STANDBY).expect("it is this thread's").tick(&mut woken);
        }
        wake_all(&mut woken);
    }
}
