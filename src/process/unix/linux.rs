//! Linux: a pidfd tells of a child's end, and a sandbox may refuse any call.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::base::refused;

/// `None` before Linux 5.3, in a sandbox that forbids it, and at the descriptor limit.
pub(super) fn exit_descriptor(child: &Child) -> Option<OwnedFd> {
    pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok()
}

/// Names the call if a sandbox has refused a spawn. The same error also has ordinary causes, such
/// as a `uid` that is not permitted, and callers know those by their numbers. So each call is tried
/// with arguments that the kernel rejects, to see whether it is refused whatever it is given.
#[allow(unsafe_code)]
pub(super) fn explain_spawn_error(cause: io::Error) -> io::Error {
    let Some(errno @ (libc::EPERM | libc::ENOSYS)) = cause.raw_os_error() else { return cause };
    let calls = [
        ("execve", libc::SYS_execve, 0),
        ("pipe2", libc::SYS_pipe2, -1),
        ("clone", libc::SYS_clone, libc::CLONE_SIGHAND),
        ("clone3", libc::SYS_clone3, 0),
    ];
    // After `ENOSYS` from `clone3`, the C library has gone on to `clone`.
    let mut suspects = calls.iter().filter(|(name, ..)| *name != "clone3" || errno != libc::ENOSYS);
    let found = suspects.find(|&&(_, call, bad)| {
        let (bad, zero) = (libc::c_long::from(bad), 0 as libc::c_long);
        // SAFETY: each call fails and changes nothing: `execve` has no path, `pipe2` has unknown
        // flags, `clone` shares handlers without memory, and `clone3` has no arguments.
        unsafe { libc::syscall(call, bad, bad, zero, zero, zero) };
        io::Error::last_os_error().raw_os_error() == Some(errno)
    });
    match found {
        Some((name, ..)) => refused(name, cause),
        None => cause,
    }
}
