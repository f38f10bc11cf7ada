//! Blocking calls on the standard handles, through the standard library, which knows the console.

use std::io::{self, Read, Write};

#[derive(Clone)]
pub(super) struct Input;

impl Read for Input {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        io::stdin().read(buf)
    }
}

pub(super) fn write(mut output: impl Write, bytes: &[u8]) -> io::Result<usize> {
    let count = output.write(bytes)?;
    output.flush().map(|()| count)
}

macro_rules! borrow_handle {
    ($type:ident) => {
        impl std::os::windows::io::AsHandle for $type {
            fn as_handle(&self) -> std::os::windows::io::BorrowedHandle<'_> {
                self.std.as_handle()
            }
        }

        impl std::os::windows::io::AsRawHandle for $type {
            fn as_raw_handle(&self) -> std::os::windows::io::RawHandle {
                self.std.as_raw_handle()
            }
        }
    };
}
pub(super) use borrow_handle;
