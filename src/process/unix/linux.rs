//! Linux: a pidfd tells of a child's end.

use std::os::fd::OwnedFd;
use std::process::Child;

use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// `None` before Linux 5.3, in a sandbox that forbids it, and at the descriptor limit.
pub(super) fn exit_descriptor(child: &Child) -> Option<OwnedFd> {
    pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok()
}
