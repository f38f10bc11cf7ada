//! Blocking calls on the standard handles, through the standard library, which knows the console.

use std::io::{self, Read, Write};
pub(super) use std::os::windows::io::AsHandle as Descriptor;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll};

#[derive(Clone)]
pub(super) struct Input;

impl Read for Input {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        io::stdin().read(buf)
    }
}

pub(super) fn write(output: &mut impl Write, bytes: &[u8]) -> io::Result<usize> {
    let count = output.write(bytes)?;
    output.flush().map(|()| count)
}

/// It cannot be told here.
pub(super) fn has_room<T>(_output: &T) -> bool {
    false
}

/// Nor can it be waited for.
pub(super) struct Room<S>(S);

impl<S> Room<S> {
    pub(super) fn watch(_output: S, _is_watched: &AtomicBool) -> Option<Self> {
        None
    }

    pub(super) fn poll(&self, _cx: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

macro_rules! borrow_handle {
    ($type:ident, $($std:tt).+) => {
        impl std::os::windows::io::AsHandle for $type {
            fn as_handle(&self) -> std::os::windows::io::BorrowedHandle<'_> {
                self.$($std).+.as_handle()
            }
        }

        impl std::os::windows::io::AsRawHandle for $type {
            fn as_raw_handle(&self) -> std::os::windows::io::RawHandle {
                self.$($std).+.as_raw_handle()
            }
        }
    };
}
pub(super) use borrow_handle;
