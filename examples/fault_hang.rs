//! A program that hangs, and the dump that says why. `docs/inspect.md` walks through it.
//!
//! Run with `cargo run --example fault_hang`.

use futures::channel::oneshot;
use gpm::net::TcpListener;
use gpm::runtime::Handle;
use gpm::task::{Builder, JoinHandle};
use gpm::time::{Duration, timeout};
use std::io;

#[gpm::main]
async fn main() -> io::Result<()> {
    // Idle, and healthy.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let _server = Builder::new().name("server").spawn(async move { listener.accept().await })?;

    // The fault: each of these two lets the other finish first.
    let (introduce, introduction) = oneshot::channel::<JoinHandle<()>>();
    let (report, reported) = oneshot::channel();
    let flusher = Builder::new().name("flusher").spawn(async move {
        introduction.await.unwrap().await.unwrap();
        report.send("flushed").unwrap();
    })?;
    let compactor = Builder::new().name("compactor").spawn(async { flusher.await.unwrap() })?;
    introduce.send(compactor).unwrap();

    // With `GPM_DEBUG=sigquit=1`, SIGQUIT prints the same dump from a program without this.
    if timeout(Duration::from_secs(1), reported).await.is_err() {
        print!("{}", Handle::current().dump());
    }
    Ok(())
}
