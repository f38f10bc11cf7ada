//! Other systems: timers are as fine as mio's timeout, and every stuck thread counts as computing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

/// mio promises a new event only after `WouldBlock`.
pub(crate) const SHORT_READ_DRAINS: bool = false;

/// Urgent data has no event of its own here.
pub(crate) fn with_priority(interest: mio::Interest) -> mio::Interest {
    interest
}

/// Ends a blocking poll at once, so that it starts again with a shorter timeout.
pub(crate) struct PollTimer(Arc<mio::Waker>);

impl PollTimer {
    pub(crate) fn new(
        _registry: &mio::Registry,
        _token: mio::Token,
        interrupt: &Arc<mio::Waker>,
    ) -> Self {
        Self(Arc::clone(interrupt))
    }

    pub(crate) fn set(&self, _delay: Duration) {
        self.0.wake().expect("the poller's waker is open");
    }

    /// The timeout that a blocking poll needs besides this timer.
    pub(crate) fn poll_timeout(&self, delay: Duration) -> Option<Duration> {
        Some(delay)
    }
}

/// Lets one thread ask what another is doing, which is not known here.
#[derive(Clone, Copy)]
pub(crate) struct ThreadProbe;

impl ThreadProbe {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn from_bits(_bits: u64) -> Self {
        Self
    }

    pub(crate) fn to_bits(self) -> u64 {
        0
    }

    pub(crate) fn is_asleep(self) -> Option<bool> {
        None
    }

    pub(crate) fn awaited_lock(self) -> Option<u64> {
        None
    }

    pub(crate) fn cpu_time(self) -> Option<Duration> {
        None
    }
}

pub(crate) fn process_cpu_time() -> Option<Duration> {
    None
}

/// Timed waits have no slack to remove here.
pub(crate) fn set_precise_waits(_are_precise: bool) {}

/// Dumps on SIGQUIT are not offered here.
pub(crate) enum QuitListener {}

impl QuitListener {
    pub(crate) fn new(_on_quit: impl Fn() + Send + 'static) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "GPM_DEBUG=sigquit=1 needs Linux"))
    }
}
