//! What is not `Send` cannot reach another thread.

use gpm::runtime::{Builder, Handle};
use gpm::sync::chan::{RecvFuture, SendFuture};
use gpm::task::futures::TaskLocalFuture;
use gpm::task::{JoinSet, coop};
use static_assertions::assert_not_impl_any;
use std::pin::Pin;
use std::task::{Context, Poll};

/// A future that has to stay on its thread.
struct Local(*const ());

impl Future for Local {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        Poll::Pending
    }
}

assert_not_impl_any!(SendFuture<'static, Local>: Send, Sync);
assert_not_impl_any!(RecvFuture<'static, Local>: Send, Sync);
assert_not_impl_any!(TaskLocalFuture<u8, Local>: Send, Sync);
assert_not_impl_any!(coop::Coop<Local>: Send, Sync);
assert_not_impl_any!(coop::Unconstrained<Local>: Send, Sync);
assert_not_impl_any!(coop::RestoreOnPending: Send, Sync);

fn local() -> Local {
    Local(std::ptr::null())
}

fn futures(handle: &Handle) {
    gpm::spawn(local());
    handle.spawn(local());
}

fn outputs(handle: &Handle) {
    gpm::spawn(std::future::poll_fn(|_| Poll::Ready(local())));
    handle.spawn_blocking(local);
}

fn outputs_of_a_set(mut set: JoinSet<Local>) {
    set.spawn_blocking(local);
}

fn job(captured: *const ()) {
    gpm::task::spawn_blocking(move || captured.is_null());
}

fn hook(shared: std::sync::mpsc::Receiver<()>) {
    Builder::new().on_thread_start(move || shared.recv().unwrap());
}

fn main() {}
