//! The socket by which a signal handler, which may not lock or allocate, ends the pollers' waits.
//!
//! No poller reads it. If one did, another could find its event withdrawn. Instead the handler
//! empties the socket before it writes, so that it never fills and each ring is a new event.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, fence};
use std::{io, process, ptr};

use mio::net::UnixStream;

use crate::base::refused;

/// This process's bell, an ancestor's, or null. None is freed, since a handler may be using it.
static LATEST: AtomicPtr<Bell> = AtomicPtr::new(ptr::null_mut());

struct Bell {
    pid: u32,
    writer: OwnedFd,
    reader: Arc<OwnedFd>,
}

/// Makes this process's bell, and gives the descriptor to watch.
pub(super) fn install() -> io::Result<Arc<OwnedFd>> {
    let (writer, reader) = UnixStream::pair().map_err(|cause| refused("socketpair", cause))?;
    let reader = Arc::new(OwnedFd::from(reader));
    let bell = Bell { pid: process::id(), writer: writer.into(), reader: Arc::clone(&reader) };
    // Release: pairs with the Acquire in `ring`, which then reads the bell.
    LATEST.store(Box::into_raw(Box::new(bell)), Release);
    // Pairs with the fence in `ring`: the handler finds this bell, or the listener finds its count.
    fence(SeqCst);
    Ok(reader)
}

/// Rings the bell of process `pid`, if it has one. It is async-signal-safe.
pub(super) fn ring(pid: u32) {
    // Pairs with the fence in `install`.
    fence(SeqCst);
    // SAFETY: it is null, or a box that is never freed or changed.
    let latest = unsafe { LATEST.load(Acquire).as_ref() };
    if let Some(bell) = latest.filter(|bell| bell.pid == pid) {
        // Neither call blocks, and a handler has nobody to tell of an error.
        let _ = rustix::io::read(&bell.reader, &mut [0; 64]);
        let _ = rustix::io::write(&bell.writer, &[0]);
    }
}
