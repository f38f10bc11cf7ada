//! The two ends of a stream, with the readiness methods that Tokio's I/O traits lack.

use std::io::{self, ErrorKind};

use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::{tcp, unix};

type Transfer<'a> = BoxFuture<'a, io::Result<usize>>;

pub trait Sink: AsyncWrite + Send + Unpin {
    /// Writes by `writable` and `try_write`, if the type has them.
    fn write_when_ready<'a>(&'a mut self, bytes: &'a [u8]) -> Transfer<'a> {
        Box::pin(async move { AsyncWriteExt::write(&mut &mut *self, bytes).await })
    }
}

pub trait Source: AsyncRead + Send + Unpin {
    /// Reads by `readable` and `try_read`, if the type has them.
    fn read_when_ready<'a>(&'a mut self, buf: &'a mut [u8]) -> Transfer<'a> {
        Box::pin(async move { AsyncReadExt::read(&mut &mut *self, buf).await })
    }

    /// Called at the end of the stream. Waits until the hang-up is reported, if it can be.
    fn hang_up(&mut self) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// Waits for readiness and tries the call, until it does not give `WouldBlock`.
macro_rules! when_ready {
    ($ready:expr, $call:expr) => {
        async {
            loop {
                $ready.await?;
                match $call {
                    Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                    result => break result,
                }
            }
        }
    };
}
pub(crate) use when_ready;

macro_rules! with_readiness {
    ($($sink:ty, $source:ty;)*) => {$(
        impl Sink for $sink {
            fn write_when_ready<'a>(&'a mut self, bytes: &'a [u8]) -> Transfer<'a> {
                Box::pin(when_ready!(self.writable(), self.try_write(bytes)))
            }
        }

        impl Source for $source {
            fn read_when_ready<'a>(&'a mut self, buf: &'a mut [u8]) -> Transfer<'a> {
                Box::pin(when_ready!(self.readable(), self.try_read(buf)))
            }

            fn hang_up(&mut self) -> BoxFuture<'_, io::Result<()>> {
                Box::pin(async {
                    // Twice, since clearing the readiness must not clear the hang-up.
                    for _ in 0..2 {
                        while !self.ready(Interest::READABLE).await?.is_read_closed() {
                            tokio::task::yield_now().await;
                        }
                        self.clear_readiness();
                    }
                    Ok(())
                })
            }
        }
    )*};
}

with_readiness! {
    tcp::OwnedWriteHalf, tcp::OwnedReadHalf;
    unix::OwnedWriteHalf, unix::OwnedReadHalf;
    unix::pipe::Sender, unix::pipe::Receiver;
}

trait ClearReadiness {
    fn clear_readiness(&self);
}

fn would_block() -> io::Result<()> {
    Err(ErrorKind::WouldBlock.into())
}

impl ClearReadiness for tcp::OwnedReadHalf {
    fn clear_readiness(&self) {
        _ = self.as_ref().try_io(Interest::READABLE, would_block);
    }
}

impl ClearReadiness for unix::OwnedReadHalf {
    fn clear_readiness(&self) {
        _ = self.as_ref().try_io(Interest::READABLE, would_block);
    }
}

impl ClearReadiness for unix::pipe::Receiver {
    fn clear_readiness(&self) {
        _ = self.try_io(would_block);
    }
}

impl Sink for tokio::fs::File {}
impl Sink for tokio::io::Stdout {}
impl Sink for tokio::io::WriteHalf<tokio::fs::File> {}
impl Sink for tokio::process::ChildStdin {}
impl Source for tokio::fs::File {}
impl Source for tokio::io::ReadHalf<tokio::fs::File> {}
impl Source for tokio::process::ChildStdout {}
