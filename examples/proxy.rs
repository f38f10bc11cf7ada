//! A TCP proxy. Ctrl-C stops it accepting and lets the open connections finish; a second Ctrl-C
//! ends it at once.
//!
//! Run with `cargo run --example proxy [ADDRESS [UPSTREAM]]`. By default it listens on
//! 127.0.0.1:8081 and forwards to the `echo_server` example; talk to it with `nc 127.0.0.1 8081`.

use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::{Either, select};
use gpm::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use gpm::net::{TcpListener, TcpStream};
use gpm::time::{Duration, sleep};
use std::convert::Infallible;
use std::pin::pin;

#[gpm::main]
async fn main() -> io::Result<()> {
    let mut args = std::env::args().skip(1);
    let listener = TcpListener::bind(args.next().as_deref().unwrap_or("127.0.0.1:8081")).await?;
    let upstream = args.next().unwrap_or_else(|| "127.0.0.1:8080".into());
    println!("forwarding {} to {upstream}", listener.local_addr()?);

    // Nothing is ever sent. Each connection holds a sender, and the channel ends with the last.
    let (open, mut all_closed) = mpsc::channel::<Infallible>(0);

    // Leaving this statement drops `serve`, and with it the listener.
    match select(pin!(gpm::signal::ctrl_c()), pin!(serve(listener, upstream, open))).await {
        Either::Left((interrupted, _)) => interrupted?,
        Either::Right((never, _)) => match never {},
    };

    #[cfg(unix)]
    gpm::signal::unix::restore_default(gpm::signal::unix::SignalKind::interrupt())?;
    #[cfg(not(unix))]
    gpm::spawn(async { gpm::signal::ctrl_c().await.map(|()| std::process::exit(130)) });

    println!("draining; press Ctrl-C again to quit at once");
    all_closed.next().await;
    println!("drained");
    Ok(())
}

async fn serve(
    listener: TcpListener,
    upstream: String,
    open: mpsc::Sender<Infallible>,
) -> Infallible {
    loop {
        match listener.accept().await {
            Ok((client, peer)) => {
                let (upstream, open) = (upstream.clone(), open.clone());
                gpm::spawn(async move {
                    if let Err(error) = forward(client, &upstream).await {
                        eprintln!("{peer}: {error}");
                    }
                    drop(open);
                });
            }
            // Usually the process is out of descriptors, which passes as connections close.
            Err(error) => {
                eprintln!("accept: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn forward(mut client: TcpStream, upstream: &str) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    // The two ends have already chosen how to batch their writes.
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    gpm::try_join!(relay(from_client, to_server), relay(from_server, to_client)).map(drop)
}

/// Copies one direction, and passes its end on. The other direction may go on for longer.
async fn relay(from: impl AsyncRead, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    io::copy(from, &mut to).await?;
    to.close().await
}
