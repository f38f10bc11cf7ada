//! Windows: Ctrl-C as the C runtime's `SIGINT`, whose handler gets a thread of its own.

use std::ffi::c_int;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::{io, process};

use super::state::{self, Arrivals, SignalState, Since};
use crate::base::sync::Mutex;
use crate::base::wake_all;

pub(super) const INTERRUPT: c_int = 2;

static STATE: LazyLock<Mutex<Option<Arc<SignalState>>>> = LazyLock::new(Mutex::default);

pub(super) struct Listener(state::Listener);

impl Listener {
    /// `number` is always [`INTERRUPT`].
    pub(super) fn new(number: c_int, since: Since) -> io::Result<Self> {
        let mut installed = STATE.lock();
        if let Some(signal) = &*installed {
            return Ok(Self(signal.listen(since)));
        }
        let arrivals = Arrivals::new();
        let signal = SignalState::new(Arc::clone(&arrivals));
        let (listener, its_line) = (signal.listen(since), Arc::clone(&signal));
        let handler = move || {
            arrivals.add(process::id());
            let mut woken = Vec::new();
            its_line.take_wakers(&mut woken);
            wake_all(&mut woken);
        };
        // SAFETY: Ctrl-C interrupts no thread here, so the handler may lock and allocate. It does
        // not unwind.
        unsafe { signal_hook_registry::register(number, handler) }?;
        *installed = Some(signal);
        Ok(Self(listener))
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll(cx).map(Ok)
    }
}
