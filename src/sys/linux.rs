//! Linux: a timerfd for precise timers, and `/proc` to tell a sleeping thread from a busy one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::num::NonZeroU64;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mio::unix::SourceFd;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// epoll raises a new edge for each arrival on a stream, whether or not it was read to the end.
pub(crate) const SHORT_READ_DRAINS: bool = true;

/// Adds urgent data to `interest`.
pub(crate) fn with_priority(interest: mio::Interest) -> mio::Interest {
    interest | mio::Interest::PRIORITY
}

/// Ends a blocking poll on time. The poll's own timeout is rounded up to a millisecond, and serves
/// only where a sandbox refuses the timerfd.
pub(crate) struct PollTimer {
    /// It stays open after a refusal, since another thread may be setting it.
    fd: Option<OwnedFd>,
    is_refused: AtomicBool,
    interrupt: Arc<mio::Waker>,
}

impl PollTimer {
    pub(crate) fn new(
        registry: &mio::Registry,
        token: mio::Token,
        interrupt: &Arc<mio::Waker>,
    ) -> Self {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let fd = rustix::time::timerfd_create(TimerfdClockId::Monotonic, flags).ok().filter(|fd| {
            // Each expiry is an edge, so the descriptor is never read.
            registry
                .register(&mut SourceFd(&fd.as_raw_fd()), token, mio::Interest::READABLE)
                .is_ok()
        });
        Self { is_refused: AtomicBool::new(fd.is_none()), fd, interrupt: Arc::clone(interrupt) }
    }

    pub(crate) fn set(&self, delay: Duration) {
        // Zero would disarm it.
        let delay = delay.max(Duration::from_nanos(1));
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: delay.try_into().expect("a delay is under 584 years"),
        };
        let set = |fd| rustix::time::timerfd_settime(fd, TimerfdTimerFlags::empty(), &once);
        if self.is_refused.load(Relaxed) || self.fd.as_ref().is_none_or(|fd| set(fd).is_err()) {
            self.is_refused.store(true, Relaxed);
            // The poll starts again, with a timeout. The kernel orders that after the store.
            self.interrupt.wake().expect("one of `timerfd_settime` and `write` must end a poll");
        }
    }

    /// The timeout that a blocking poll needs besides this timer.
    pub(crate) fn poll_timeout(&self, delay: Duration) -> Option<Duration> {
        self.is_refused.load(Relaxed).then_some(delay)
    }
}

/// Lets one thread ask what another is doing.
#[derive(Clone, Copy)]
pub(crate) struct ThreadProbe(u64);

impl ThreadProbe {
    #[allow(unsafe_code)]
    pub(crate) fn current() -> Self {
        // SAFETY: the call takes no argument and changes nothing. rustix's form assumes that it
        // succeeds, whereas a sandbox may refuse it. The -1 then names no thread.
        Self(unsafe { libc::syscall(libc::SYS_gettid) } as u64)
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(crate) fn to_bits(self) -> u64 {
        self.0
    }

    /// Whether the thread waits in the kernel. One that only waits for a core does not, which is
    /// why its CPU clock cannot answer this. `None` without `/proc`, or with no descriptor to spare.
    pub(crate) fn is_asleep(self) -> Option<bool> {
        // "tid (name) S ...": the name has at most 15 bytes, and may itself hold a ')'.
        let mut line = [0; 64];
        let line = self.read("stat", &mut line);
        let name_end = line.iter().rposition(|&byte| byte == b')');
        Some(matches!(line.get(name_end? + 2)?, b'S' | b'D'))
    }

    /// The address of the lock, if the thread waits for one with no timeout.
    pub(crate) fn awaited_lock(self) -> Option<u64> {
        // "number address operation value timeout ...", in hexadecimal but for the first.
        let mut line = [0; 128];
        let mut words = str::from_utf8(self.read("syscall", &mut line)).ok()?.split(' ');
        let is_futex = words.next()?.parse() == Ok(libc::SYS_futex);
        let address = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
        (is_futex && words.nth(2)? == "0x0").then_some(address)
    }

    /// The start of one of the thread's files in `/proc`, or nothing.
    fn read<'b>(self, file: &str, buffer: &'b mut [u8]) -> &'b [u8] {
        let mut path = Cursor::new([0; 48]);
        let read = write!(path, "/proc/self/task/{}/{file}", self.0)
            .and_then(|()| {
                File::open(OsStr::from_bytes(&path.get_ref()[..path.position() as usize]))
            })
            .and_then(|mut file| file.read(buffer));
        &buffer[..read.unwrap_or(0)]
    }

    /// The CPU time that the thread has used.
    #[allow(unsafe_code)]
    pub(crate) fn cpu_time(self) -> Option<Duration> {
        // The id that `pthread_getcpuclockid` gives, which a thread that has ended cannot be asked for.
        const THREAD_SCHED_CLOCK: libc::clockid_t = 6;
        let thread = libc::clockid_t::try_from(self.0).ok()?;
        let mut time = libc::timespec::default();
        // SAFETY: the call only writes to `time`, and fails for an id that names no clock.
        let failed = unsafe { libc::clock_gettime(!thread << 3 | THREAD_SCHED_CLOCK, &mut time) };
        (failed == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

/// The CPU time that all threads have used.
pub(crate) fn process_cpu_time() -> Option<Duration> {
    let clock = rustix::time::DynamicClockId::Known(rustix::time::ClockId::ProcessCPUTime);
    rustix::time::clock_gettime_dynamic(clock).ok()?.try_into().ok()
}

/// Removes or restores the 50 µs by which the kernel may stretch this thread's timed waits. A new
/// thread inherits the setting.
pub(crate) fn set_precise_waits(are_precise: bool) {
    // On failure the waits are merely longer.
    let _ = rustix::thread::set_current_timer_slack(NonZeroU64::new(1_000).filter(|_| are_precise));
}

/// Calls a function on each SIGQUIT, from a thread of its own, until it is dropped.
pub(crate) struct QuitListener(signal_hook::iterator::Handle, Option<std::thread::JoinHandle<()>>);

impl QuitListener {
    pub(crate) fn new(on_quit: impl Fn() + Send + 'static) -> io::Result<Self> {
        let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGQUIT])?;
        let handle = signals.handle();
        let thread = std::thread::Builder::new().name("gpm-sigquit".into());
        let listen = move || signals.forever().for_each(|_| on_quit());
        Ok(Self(handle, Some(super::spawn_with_signals_blocked(thread, listen)?)))
    }
}

impl Drop for QuitListener {
    fn drop(&mut self) {
        self.0.close();
        drop(self.1.take().map(std::thread::JoinHandle::join));
    }
}
