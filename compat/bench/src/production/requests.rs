//! An overloaded server: each connection keeps one slow request outstanding.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::tasks::{compute, run_all};
use crate::{Result, usage};

const WORK: Duration = Duration::from_millis(1);

/// The mean for a connection. They draw on one supply, so one that is favoured keeps up its load.
const REQUESTS_EACH: usize = 5;

const GREETING: u8 = b'+';

/// Serves `client`, which is a build of this program and prints the figures.
pub fn serve(runtime: &Runtime, client: &str, connections: usize) -> Result<()> {
    usage::raise_descriptor_limit()?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let address = listener.local_addr()?.to_string();
    runtime.spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.expect("accept a connection");
            // It ends with an error when the client hangs up. The client reports any earlier one.
            tokio::spawn(answer(stream));
        }
    });
    let args = ["1", "send-requests", &address, &connections.to_string()];
    let status = Command::new(client).args(args).status()?;
    if status.success() { Ok(()) } else { Err(format!("the client failed: {status}").into()) }
}

async fn answer(stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // As in a real server, a short read shows that the socket is drained. With exact reads, a task
    // whose client is quick would serve request after request in one poll.
    let mut stream = BufReader::new(stream);
    stream.write_u8(GREETING).await?;
    loop {
        let request = stream.read_u64().await?;
        compute(WORK);
        stream.write_u64(!request).await?;
    }
}

pub async fn send(server: SocketAddr, connections: usize) -> io::Result<()> {
    let mut streams = Vec::new();
    for _ in 0..connections {
        let mut stream = TcpStream::connect(server).await?;
        stream.set_nodelay(true)?;
        // So that no latency includes a wait to be accepted.
        assert_eq!(stream.read_u8().await?, GREETING);
        streams.push(stream);
    }

    let (sent, total) = (Arc::new(AtomicUsize::new(0)), connections * REQUESTS_EACH);
    let clients = streams.into_iter().map(|stream| keep_asking(stream, sent.clone(), total));
    let latencies = run_all(clients).await.into_iter().collect::<io::Result<Vec<_>>>()?;
    let mut latencies = latencies.concat();
    assert_eq!(latencies.len(), total);
    latencies.sort();
    println!("worst {:.3}", latencies[total - 1].as_secs_f64() * 1e3);
    println!("median {:.3}", latencies[total / 2].as_secs_f64() * 1e3);
    Ok(())
}

async fn keep_asking(
    mut stream: TcpStream,
    sent: Arc<AtomicUsize>,
    total: usize,
) -> io::Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    loop {
        let request = sent.fetch_add(1, Relaxed);
        if request >= total {
            return Ok(latencies);
        }
        let asked = Instant::now();
        stream.write_u64(request as u64).await?;
        assert_eq!(stream.read_u64().await?, !(request as u64));
        latencies.push(asked.elapsed());
    }
}
