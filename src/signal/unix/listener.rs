//! A listener, and what it takes for someone to wake it.

use std::ffi::c_int;
use std::io;
use std::task::{Context, Poll};

use crate::base::refused;
use crate::runtime::context;
use crate::sched::watch::Reliance;
use crate::signal::os;
use crate::signal::state::{self, Since};

pub(in crate::signal) struct Listener {
    number: c_int,
    inner: state::Listener,
    reliance: Option<Reliance>,
}

impl Listener {
    pub(in crate::signal) fn new(number: c_int, since: Since) -> io::Result<Self> {
        Ok(Self { number, inner: os::listen(number, since)?, reliance: None })
    }

    /// An error says that nothing could wake the caller. A later poll may succeed, and then hears
    /// what came meanwhile.
    pub(in crate::signal) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.inner.is_inherited() {
            self.inner = os::listen(self.number, Since::Fork)?;
        }
        if self.inner.poll(cx).is_ready() {
            self.reliance = None;
            return Poll::Ready(Ok(()));
        }
        let entered = context::entered().map(context::Current::into_handle);
        let reliance = Reliance::new(entered.as_ref().map(|own| own.sched()), cx.waker());
        self.reliance = Some(reliance.map_err(|cause| refused("clone3 or clone", cause))?);
        Poll::Pending
    }
}
