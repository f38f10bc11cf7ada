//! The process's signal handlers, and the thread that wakes listeners for them.
//!
//! A handler may not lock or allocate, so it only counts the signal and writes a byte to a socket.
//! One thread, started by the first listener, reads that socket and calls the wakers. A runtime's
//! poller could do it, but runtimes come and go, and all of a runtime's Ps can be stuck.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::{mem, ptr, thread};

use super::line::{Line, Listener};
use crate::base::sync::Mutex;
use crate::base::wake_all;

pub(super) const INTERRUPT: c_int = libc::SIGINT;

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Table {
    /// The handlers' end of the socket, once the thread runs.
    bell: Option<Arc<UnixStream>>,
    lines: BTreeMap<c_int, Arc<Line>>,
    /// The handlers that `restore_default` took out. The registry installs its own only once.
    displaced: BTreeMap<c_int, Action>,
}

pub(super) fn listen(number: c_int) -> io::Result<Listener> {
    check(number)?;
    let mut table = TABLE.lock();
    let bell = table.bell()?;
    // It exists before the handler does, so it misses nothing that the handler catches.
    let line = table.lines.get(&number).cloned().unwrap_or_else(Line::new);
    let listener = line.listen();

    if let Some(handler) = table.displaced.remove(&number) {
        Action::replace(number, Some(&handler))?;
    }
    if table.lines.contains_key(&number) {
        return Ok(listener);
    }
    let counted = Arc::clone(&line);
    let handler = move || {
        counted.count();
        // If the socket is full, the thread has yet to read it and will see this count too.
        let _ = rustix::io::write(&bell, &[0]);
    };
    // SAFETY: the handler uses only atomics, `clock_gettime` and `write`, which are
    // async-signal-safe, and it does not panic.
    unsafe { signal_hook_registry::register(number, handler) }?;
    table.lines.insert(number, line);
    Ok(listener)
}

pub(super) fn restore_default(number: c_int) -> io::Result<()> {
    check(number)?;
    let mut table = TABLE.lock();
    let old = Action::replace(number, Some(&Action::default()))?;
    if old.is_handler() {
        table.displaced.entry(number).or_insert(old);
    }
    Ok(())
}

fn check(number: c_int) -> io::Result<()> {
    let fault = if matches!(number, libc::SIGKILL | libc::SIGSTOP) {
        "cannot be caught"
    } else if signal_hook_registry::FORBIDDEN.contains(&number) {
        "reports a fault that a program cannot continue from"
    } else if number <= 0 || Action::replace(number, None).is_err() {
        "does not exist, or is reserved by the system"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, format!("signal {number} {fault}")))
}

impl Table {
    fn bell(&mut self) -> io::Result<Arc<UnixStream>> {
        if let Some(bell) = &self.bell {
            return Ok(Arc::clone(bell));
        }
        let (bell, rings) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        thread::Builder::new().name("gpm-signal".into()).spawn(|| deliver(rings))?;
        Ok(Arc::clone(self.bell.insert(Arc::new(bell))))
    }
}

fn deliver(mut rings: UnixStream) {
    let mut woken = Vec::new();
    loop {
        match rings.read(&mut [0; 256]) {
            Ok(1..) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            // Other code has closed the socket, and nothing more can come.
            _ => return,
        }
        TABLE.lock().lines.values().for_each(|line| line.take_wakers(&mut woken));
        wake_all(&mut woken);
    }
}

/// What the process does on a signal: the default, or something that the kernel has reported.
struct Action(libc::sigaction);

impl Default for Action {
    fn default() -> Self {
        // SAFETY: it is a C struct of integers and nullable pointers, so zero is valid throughout.
        let mut action: libc::sigaction = unsafe { mem::zeroed() };
        action.sa_sigaction = libc::SIG_DFL;
        Self(action)
    }
}

impl Action {
    /// Installs `new`, if there is one, and gives the action that was in force.
    fn replace(number: c_int, new: Option<&Self>) -> io::Result<Self> {
        let new = new.map_or(ptr::null(), |new| &raw const new.0);
        let mut old = Self::default();
        // SAFETY: both pointers are valid or null. `new` is the default action, or one that was
        // installed for this signal before.
        match unsafe { libc::sigaction(number, new, &raw mut old.0) } {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn is_handler(&self) -> bool {
        !matches!(self.0.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN)
    }
}
