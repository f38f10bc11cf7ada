//! Reaps the children that were dropped while they ran.
//!
//! They can outlive every runtime, so a thread of the process does it, and ends with the last of
//! them. It asks for each child by id: to wait for any child would steal other code's statuses.

use std::sync::LazyLock;
use std::{io, mem, thread};

use mio::{Events, Interest, Poll, Token, Waker};
use rustix::process::{Resource, getrlimit};
use slab::Slab;

use super::{ExitSource, Process};
use crate::base::sync::Mutex;
use crate::process::polling::LONGEST_PAUSE;

/// Orphans may hold one in this many of the process's descriptors. The rest of them are polled.
const DESCRIPTOR_SHARE: u64 = 4;

const BELL: Token = Token(usize::MAX);

static INBOX: LazyLock<Mutex<Inbox>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Inbox {
    orphans: Vec<Process>,
    has_reaper: bool,
    /// `None` while the reaper has no poller, and so looks in by itself.
    bell: Option<Waker>,
}

pub(super) fn adopt(orphan: Process) {
    let mut inbox = INBOX.lock();
    inbox.orphans.push(orphan);
    if let Some(bell) = &inbox.bell {
        // It fails only if other code has closed the descriptor.
        let _ = bell.wake();
    } else if !inbox.has_reaper {
        // If the OS refuses the thread, the next orphan tries again for all of them.
        inbox.has_reaper = thread::Builder::new().name("gpm-orphans".into()).spawn(reap).is_ok();
    }
}

fn reap() {
    let mut watch: Option<Watch> = None;
    let mut polled = Vec::new();
    loop {
        let mut inbox = INBOX.lock();
        polled.append(&mut inbox.orphans);
        if polled.is_empty() && watch.as_ref().is_none_or(|watch| watch.orphans.is_empty()) {
            *inbox = Inbox::default();
            return;
        }
        if watch.is_none() {
            (watch, inbox.bell) = Watch::new().ok().unzip();
        }
        drop(inbox);

        polled.retain_mut(is_running);
        match &mut watch {
            Some(watch) => watch.turn(&mut polled),
            None => thread::sleep(LONGEST_PAUSE),
        }
    }
}

/// Reaps it if not. An error means that other code has.
fn is_running(orphan: &mut Process) -> bool {
    matches!(orphan.std.try_wait(), Ok(None))
}

/// The orphans whose end raises an event.
struct Watch {
    poll: Poll,
    events: Events,
    orphans: Slab<(Process, ExitSource)>,
}

impl Watch {
    fn new() -> io::Result<(Self, Waker)> {
        let poll = Poll::new()?;
        let bell = Waker::new(poll.registry(), BELL)?;
        Ok((Self { poll, events: Events::with_capacity(64), orphans: Slab::new() }, bell))
    }

    /// Takes over what it can of `polled`, and waits until there is something to do.
    fn turn(&mut self, polled: &mut Vec<Process>) {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / DESCRIPTOR_SHARE;
        for orphan in mem::take(polled) {
            let has_room = (self.orphans.len() as u64) < limit;
            match has_room.then(|| self.register(&orphan)).flatten() {
                Some(source) => drop(self.orphans.insert((orphan, source))),
                None => polled.push(orphan),
            }
        }
        if polled.is_empty() && self.orphans.is_empty() {
            return;
        }
        // A signal can interrupt it, which leaves no events and only costs a turn.
        let _ = self.poll.poll(&mut self.events, (!polled.is_empty()).then_some(LONGEST_PAUSE));
        for Token(key) in self.events.iter().map(|event| event.token()) {
            if self.orphans.get_mut(key).is_some_and(|(orphan, _)| !is_running(orphan)) {
                // A child that is being forked has a copy, which would keep the registration.
                let _ = self.poll.registry().deregister(&mut self.orphans.remove(key).1);
            }
        }
    }

    /// Registers under the key that the next orphan will get.
    fn register(&self, orphan: &Process) -> Option<ExitSource> {
        let mut source = orphan.exit_source()?;
        let token = Token(self.orphans.vacant_key());
        self.poll.registry().register(&mut source, token, Interest::READABLE).ok()?;
        Some(source)
    }
}
