//! Other Unix systems: no descriptor tells of a child's end.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;

pub(super) fn exit_descriptor(_child: &Child) -> Option<OwnedFd> {
    None
}

pub(super) fn explain_spawn_error(cause: io::Error) -> io::Error {
    cause
}
