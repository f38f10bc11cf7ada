//! Errors that name the system call which a sandbox has refused. Callers of gpm do not know which
//! calls the poller makes, so the system's own error would tell them nothing.

use std::io;

use mio::Registry;

/// `cause`, with its kind, as the failure of Linux's `call`.
#[cfg(target_os = "linux")]
pub(super) fn of(call: &str, cause: io::Error) -> io::Error {
    match cause.raw_os_error() {
        // A shortage is no refusal, and callers know it by its number.
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM) => cause,
        _ => io::Error::new(cause.kind(), format!("{call} failed: {cause}")),
    }
}

/// Whether `epoll_ctl` fails whatever it is given. Its `EPERM` may also mean that the caller's file
/// cannot be polled.
#[cfg(target_os = "linux")]
fn is_registering_refused(registry: &Registry) -> bool {
    let mut nothing = mio::unix::SourceFd(&-1);
    let tried = registry.register(&mut nothing, super::NO_SOURCE, mio::Interest::READABLE);
    tried.is_err_and(|error| error.raw_os_error() != Some(libc::EBADF))
}

/// Other systems make other calls.
#[cfg(not(target_os = "linux"))]
pub(super) fn of(_call: &str, cause: io::Error) -> io::Error {
    cause
}

#[cfg(not(target_os = "linux"))]
fn is_registering_refused(_: &Registry) -> bool {
    false
}

pub(super) fn of_registering(registry: &Registry, cause: io::Error) -> io::Error {
    if is_registering_refused(registry) { of("epoll_ctl", cause) } else { cause }
}

/// mio makes a waker and registers it in one step.
pub(super) fn of_new_waker(registry: &Registry, cause: io::Error) -> io::Error {
    of(if is_registering_refused(registry) { "epoll_ctl" } else { "eventfd2" }, cause)
}
