//! The threads that fork.
//!
//! A child's parent is the *thread* that forked it, and its parent-death signal comes when that
//! thread ends. Ms and pool threads retire, so they cannot fork. Nor can they tell which children
//! care, since a program may ask for the signal after `exec`.
//!
//! One lasting thread could fork for all, but every child would then inherit from whichever thread
//! happened to start it: its pinning, its blocked signals, its sandbox or lack of one. So a forker
//! is started by a caller, which makes it a copy of that caller, and serves only callers with the
//! same [`Heritage`]. Its children keep it alive, and it ends with the last of them.

use std::panic::{self, AssertUnwindSafe};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};
use std::{io, iter, mem, thread};

use slab::Slab;

use super::heritage::Heritage;
use crate::base::sync::{Condvar, Mutex};

/// Forks that overlap in one family. Children keep their forkers, so a burst must not start many.
const MOST_AT_ONCE: usize = 4;

/// A fork that takes this long, as from a dead file server, no longer counts against that limit.
const STUCK: Duration = Duration::from_secs(1);

static FAMILIES: LazyLock<Mutex<Vec<Weak<Family>>>> = LazyLock::new(Mutex::default);

/// Keeps a child's parent thread alive.
pub(in crate::process) struct Parent {
    _forker: Option<Arc<Forker>>,
}

/// The forkers of one heritage. Callers wait for any of them, so none waits behind a stuck fork.
struct Family {
    heritage: Heritage,
    roster: Mutex<Roster>,
    fork_ended: Condvar,
}

#[derive(Default)]
struct Roster {
    idle: Vec<Weak<Forker>>,
    /// When each fork in progress began.
    forks: Slab<Instant>,
}

struct Forker {
    /// The thread ends when this is dropped.
    requests: Sender<(Command, SyncSender<Reply>)>,
    family: Arc<Family>,
}

type Reply = (Command, thread::Result<io::Result<Child>>);

/// The use of an idle forker, for one fork.
struct Turn {
    forker: Arc<Forker>,
    /// The entry in [`Roster::forks`].
    key: usize,
}

pub(in crate::process) fn spawn(command: &mut Command) -> io::Result<(Child, Parent)> {
    // The main thread lasts as long as the process.
    let is_main = rustix::thread::gettid() == rustix::process::getpid();
    let turn = match (!is_main).then(|| Family::of_this_thread().take_turn()).transpose() {
        // A thread whose children go to another PID namespace may not start threads.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => None,
        turn => turn?,
    };
    let child = match &turn {
        Some(turn) => turn.forker.fork(command),
        None => command.spawn(),
    };
    Ok((child?, Parent { _forker: turn.map(|turn| Arc::clone(&turn.forker)) }))
}

impl Family {
    fn of_this_thread() -> Arc<Self> {
        let heritage = Heritage::current();
        let mut families = FAMILIES.lock();
        families.retain(|family| family.strong_count() > 0);
        let known = families.iter().filter_map(Weak::upgrade).find(|f| f.heritage == heritage);
        known.unwrap_or_else(|| {
            let (roster, fork_ended) = Default::default();
            let new = Arc::new(Self { heritage, roster, fork_ended });
            families.push(Arc::downgrade(&new));
            new
        })
    }

    /// Finds an idle forker, starts one, or else waits for one.
    fn take_turn(self: Arc<Self>) -> io::Result<Turn> {
        let mut roster = self.roster.lock();
        let forker = loop {
            if let Some(idle) = iter::from_fn(|| roster.idle.pop()).find_map(|f| f.upgrade()) {
                break idle;
            }
            let moving = roster.forks.iter().filter(|(_, began)| began.elapsed() < STUCK);
            if moving.count() < MOST_AT_ONCE {
                match Forker::start(Arc::clone(&self)) {
                    // If the OS refuses a thread, one of the busy ones will do.
                    Err(_) if !roster.forks.is_empty() => {}
                    started => break started?,
                }
            }
            (roster, _) = self.fork_ended.wait(roster, Some(STUCK));
        };
        Ok(Turn { forker, key: roster.forks.insert(Instant::now()) })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let family = &self.forker.family;
        let mut roster = family.roster.lock();
        roster.forks.remove(self.key);
        roster.idle.push(Arc::downgrade(&self.forker));
        family.fork_ended.notify_one();
    }
}

impl Forker {
    fn start(family: Arc<Family>) -> io::Result<Arc<Self>> {
        let (requests, queue) = mpsc::channel::<(Command, SyncSender<Reply>)>();
        thread::Builder::new().name("gpm-fork".into()).spawn(move || {
            for (mut command, caller) in queue {
                // A panic goes to the caller. Here it would signal all the other children.
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| command.spawn()));
                let _ = caller.send((command, outcome));
            }
        })?;
        Ok(Arc::new(Self { requests, family }))
    }

    fn fork(&self, command: &mut Command) -> io::Result<Child> {
        let (caller, reply) = mpsc::sync_channel(1);
        let lent = mem::replace(command, Command::new(""));
        self.requests.send((lent, caller)).expect("a forker runs while it is held");
        let (returned, outcome) = reply.recv().expect("a forker answers every request");
        *command = returned;
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
