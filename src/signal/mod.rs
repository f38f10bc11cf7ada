//! Signals: [`ctrl_c`] everywhere, and any signal on Unix.
//!
//! Signals belong to the process, not to a runtime. Every listener hears each one, in any runtime
//! or executor, and goes on working when the runtime it was made in is gone. Delivery needs no P,
//! so the future given to `block_on` hears a signal even while every task is stuck.
//!
//! The first listener replaces the signal's default action, and dropping it does not bring that
//! back, because a `select!` loop drops one on each turn. On Unix, `unix::restore_default` does.
//!
//! ```no_run
//! # gpm::block_on(async {
//! gpm::signal::ctrl_c().await?;
//! println!("shutting down");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

mod line;
#[cfg_attr(unix, path = "unix/handler.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[allow(unsafe_code)]
mod os;
#[cfg(unix)]
pub mod unix;

#[cfg(all(test, gpm_loom))]
mod models;

use std::future::poll_fn;
use std::io;

use crate::g::wait::located;

/// Waits for Ctrl-C, which on Unix is `SIGINT`. It starts to listen when it is first polled.
///
/// It is cancel-safe if the next call follows within 50 ms and nothing else listens for Ctrl-C. To
/// miss none in any case, keep one future, or a `unix::Signal`, across turns.
#[track_caller]
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    located(async move {
        let mut listener = os::listen(os::INTERRUPT)?;
        poll_fn(|cx| listener.poll(cx)).await;
        Ok(())
    })
}
