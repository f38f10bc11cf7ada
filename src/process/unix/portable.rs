//! Other Unix systems: any thread may fork, and no descriptor tells of a child's end.

use std::io;
use std::os::fd::OwnedFd;
use std::process::{Child, Command};

/// Nothing here depends on the thread that forked.
pub(super) struct Parent;

pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Parent)> {
    Ok((command.spawn()?, Parent))
}

pub(super) fn exit_descriptor(_child: &Child) -> Option<OwnedFd> {
    None
}
