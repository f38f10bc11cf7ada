//! A TCP server that sends back whatever it receives, with one task for each connection.
//!
//! Run with `cargo run --example echo_server [ADDRESS]`, and talk to it with `nc 127.0.0.1 8080`.

use futures::{AsyncReadExt, AsyncWriteExt};
use gpm::net::{TcpListener, TcpStream};
use gpm::time::{Duration, sleep};
use std::io;

#[gpm::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1);
    let listener = TcpListener::bind(address.as_deref().unwrap_or("127.0.0.1:8080")).await?;
    println!("listening on {}", listener.local_addr()?);

    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                // An error, or even a panic, ends only this connection's task.
                gpm::spawn(async move {
                    if let Err(error) = echo(stream).await {
                        eprintln!("{peer}: {error}");
                    }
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

async fn echo(mut stream: TcpStream) -> io::Result<()> {
    let mut buffer = [0; 1024];
    loop {
        // While there is nothing to read, the task waits in the poller and holds no thread.
        match stream.read(&mut buffer).await? {
            0 => return Ok(()),
            n => stream.write_all(&buffer[..n]).await?,
        }
    }
}
