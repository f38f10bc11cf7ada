//! Tells what this process has made from what it has inherited through a `fork`.

use std::ptr;

use crate::sys::PerProcess;

/// Never freed, so each process's has an address that none of its ancestors' had.
static BYTE: PerProcess<u8> = PerProcess::new();

/// The process in which something was made. Unlike a process id, it costs no system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(usize);

impl Process {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(ptr::from_ref(BYTE.get()).addr())
    }

    /// Whether the caller is in a forked copy of this process. There the other threads are gone,
    /// the locks that they held stay locked, and descriptors are shared with the original.
    #[inline]
    pub(crate) fn is_ancestor(self) -> bool {
        self != Self::current()
    }
}
