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
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::sync::{Arc, LazyLock, Weak};
use std::{io, mem, thread};

use super::heritage::Heritage;
use crate::base::sync::Mutex;

/// Forkers for one heritage. With a few, forks overlap and one slow `exec` holds up no other.
const MOST_ALIKE: usize = 4;

static FORKERS: LazyLock<Mutex<Vec<Entry>>> = LazyLock::new(Mutex::default);

type Entry = (Heritage, Weak<Forker>);

/// Keeps a child's parent thread alive.
pub(in crate::process) struct Parent {
    _forker: Option<Arc<Forker>>,
}

struct Forker {
    /// The thread ends when this is dropped.
    requests: Sender<(Command, SyncSender<Reply>)>,
    callers: AtomicUsize,
}

type Reply = (Command, thread::Result<io::Result<Child>>);

pub(in crate::process) fn spawn(command: &mut Command) -> io::Result<(Child, Parent)> {
    // The main thread lasts as long as the process.
    let is_main = rustix::thread::gettid() == rustix::process::getpid();
    let forker = match (!is_main).then(Forker::engage).transpose() {
        // A thread whose children go to another PID namespace may not start threads.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => None,
        forker => forker?,
    };
    let child = match &forker {
        Some(forker) => forker.fork(command),
        None => command.spawn(),
    };
    Ok((child?, Parent { _forker: forker }))
}

impl Forker {
    /// Finds or starts a forker for the calling thread, which counts as a caller until it forks.
    fn engage() -> io::Result<Arc<Self>> {
        let heritage = Heritage::current();
        let mut forkers = FORKERS.lock();
        forkers.retain(|(_, forker)| forker.strong_count() > 0);
        let alike = forkers.iter().filter(|(theirs, _)| *theirs == heritage);
        let alike: Vec<_> = alike.filter_map(|(_, forker)| forker.upgrade()).collect();

        let forker = match alike.iter().min_by_key(|forker| forker.callers.load(Relaxed)) {
            Some(best) if best.callers.load(Relaxed) == 0 || alike.len() >= MOST_ALIKE => {
                Arc::clone(best)
            }
            busy => match Self::start() {
                Ok(new) => {
                    forkers.push((heritage, Arc::downgrade(&new)));
                    new
                }
                Err(refusal) => busy.cloned().ok_or(refusal)?,
            },
        };
        forker.callers.fetch_add(1, Relaxed);
        Ok(forker)
    }

    fn start() -> io::Result<Arc<Self>> {
        let (requests, queue) = mpsc::channel::<(Command, SyncSender<Reply>)>();
        thread::Builder::new().name("gpm-fork".into()).spawn(move || {
            for (mut command, caller) in queue {
                // A panic goes to the caller. Here it would signal all the other children.
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| command.spawn()));
                let _ = caller.send((command, outcome));
            }
        })?;
        Ok(Arc::new(Self { requests, callers: AtomicUsize::new(0) }))
    }

    fn fork(&self, command: &mut Command) -> io::Result<Child> {
        let (caller, reply) = mpsc::sync_channel(1);
        let lent = mem::replace(command, Command::new(""));
        self.requests.send((lent, caller)).expect("a forker runs while it is held");
        let (returned, outcome) = reply.recv().expect("a forker answers every request");
        *command = returned;
        self.callers.fetch_sub(1, Relaxed);
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
