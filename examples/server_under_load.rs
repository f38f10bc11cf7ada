//! A TCP server that stays responsive although some of its handlers block their thread.
//!
//! A thousand loopback connections send requests for three seconds. One request in a thousand
//! makes its handler call `thread::sleep`, without telling the runtime. sysmon notices and gives
//! that thread's P to another thread, so the other requests do not wait for it.
//!
//! Run with `cargo run --release --example server_under_load`.

use futures::{AsyncReadExt, AsyncWriteExt};
use gpm::net::{TcpListener, TcpStream};
use gpm::runtime::Handle;
use gpm::time::{Duration, Instant};
use std::{io, thread};

const CONNECTIONS: u64 = 1000;
const RUN_FOR: Duration = Duration::from_secs(3);
const BLOCK_ONE_IN: u64 = 1000;
const BLOCK_FOR: Duration = Duration::from_millis(100);

#[gpm::main]
async fn main() -> io::Result<()> {
    // Both ends of each connection are in this process, and the usual soft limit is 1,024.
    let needed = 2 * CONNECTIONS + 64;
    if rlimit::increase_nofile_limit(needed)? < needed {
        let message = format!("this needs {needed} file descriptors; raise `ulimit -Hn`");
        return Err(io::Error::other(message));
    }

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    // Returning from `main` cancels this task.
    gpm::spawn(serve(listener));

    let mut streams = Vec::new();
    for _ in 0..CONNECTIONS {
        streams.push(TcpStream::connect(address).await?);
    }
    println!(
        "{CONNECTIONS} connections, {} Ps; 1 request in {BLOCK_ONE_IN} blocks its thread for {BLOCK_FOR:?}",
        Handle::current().procs(),
    );

    let start = Instant::now();
    let clients: Vec<_> = (0..)
        .zip(streams)
        .map(|(first, stream)| gpm::spawn(client(stream, first, start + RUN_FOR)))
        .collect();
    let mut samples = Vec::new();
    for client in clients {
        samples.extend(client.await??);
    }
    report(&samples, start.elapsed());
    Ok(())
}

// The protocol: a request is a number, and its reply is that number's square.

fn answer(request: u64) -> u64 {
    request.wrapping_mul(request)
}

fn blocks(request: u64) -> bool {
    request.is_multiple_of(BLOCK_ONE_IN)
}

async fn serve(listener: TcpListener) {
    loop {
        let (stream, _) = listener.accept().await.expect("accept failed");
        gpm::spawn(handle(stream));
    }
}

/// Answers requests until a read fails, as it does when the client hangs up.
async fn handle(mut stream: TcpStream) -> io::Result<()> {
    let mut bytes = [0; 8];
    loop {
        stream.read_exact(&mut bytes).await?;
        let request = u64::from_be_bytes(bytes);
        if blocks(request) {
            // The classic mistake in async code: a synchronous call in a handler.
            thread::sleep(BLOCK_FOR);
        }
        stream.write_all(&answer(request).to_be_bytes()).await?;
    }
}

struct Sample {
    blocked: bool,
    latency: Duration,
}

/// Sends one request at a time until `end`, and checks each reply. Each client starts from a
/// different number, so that the blocking requests are spread over the run.
async fn client(mut stream: TcpStream, mut request: u64, end: Instant) -> io::Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut reply = [0; 8];
    while Instant::now() < end {
        let sent = Instant::now();
        stream.write_all(&request.to_be_bytes()).await?;
        stream.read_exact(&mut reply).await?;
        assert_eq!(u64::from_be_bytes(reply), answer(request), "wrong reply");
        samples.push(Sample { blocked: blocks(request), latency: sent.elapsed() });
        request += 1;
    }
    Ok(samples)
}

fn report(samples: &[Sample], elapsed: Duration) {
    let total = samples.len();
    let rate = total as f64 / elapsed.as_secs_f64();
    println!("{total} correct replies in {elapsed:.1?}: {rate:.0} a second\n");

    println!("latency, ms   requests      p50      p90      p99      max");
    for (label, blocked) in [("ordinary", false), ("blocking", true)] {
        let of_this_kind = samples.iter().filter(|sample| sample.blocked == blocked);
        let mut latencies: Vec<_> = of_this_kind.map(|sample| sample.latency).collect();
        latencies.sort_unstable();
        print!("{label:<12}{:>10}", latencies.len());
        if let Some(last) = latencies.len().checked_sub(1) {
            for percentile in [50, 90, 99, 100] {
                let latency = latencies[last * percentile / 100];
                print!("{:>9.1}", latency.as_secs_f64() * 1e3);
            }
        }
        println!();
    }
}
