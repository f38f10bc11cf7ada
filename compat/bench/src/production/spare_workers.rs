//! Loads with work for only two workers, to show what the others cost.
//!
//! Each is a chain of steps in which one task waits for another. Two chains run at once.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::tasks::run_all;
use crate::usage::{print_cpu_for_each, process_cpu};

/// Also lets the workers that have just started go to sleep.
const WARM_UP: Duration = Duration::from_millis(200);
const MEASURED: Duration = Duration::from_millis(500);

const STEPS_BETWEEN_CLOCK_READS: usize = 128;

/// `chain` runs until the given moment, and gives its number of steps.
pub fn measure<F>(runtime: &Runtime, chain: fn(Instant) -> F)
where
    F: Future<Output = usize> + Send + 'static,
{
    let run_two = |time| runtime.block_on(run_all([Instant::now() + time; 2].map(chain)));
    run_two(WARM_UP);
    let before = process_cpu();
    let steps = run_two(MEASURED);
    print_cpu_for_each(process_cpu() - before, steps.iter().sum());
}

fn steps_until(end: Instant) -> impl Iterator<Item = usize> {
    (1..).take_while(move |step| step % STEPS_BETWEEN_CLOCK_READS != 0 || Instant::now() < end)
}

pub async fn spawn(end: Instant) -> usize {
    let mut steps = 0;
    for step in steps_until(end) {
        assert_eq!(tokio::spawn(async move { step }).await.expect("nothing cancels it"), step);
        steps += 1;
    }
    steps
}

pub async fn wake(end: Instant) -> usize {
    let (ask, mut requests) = mpsc::channel(1);
    let (reply, mut replies) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(request) = requests.recv().await {
            reply.send(request).await.expect("the caller awaits each reply");
        }
    });
    let mut steps = 0;
    for step in steps_until(end) {
        ask.send(step).await.expect("the partner outlives the caller");
        assert_eq!(replies.recv().await, Some(step));
        steps += 1;
    }
    steps
}

pub async fn echo(end: Instant) -> usize {
    const BYTES: usize = 64;
    let (mut near, mut far) = connected_pair().await.expect("connect over loopback");
    tokio::spawn(async move {
        let mut buffer = [0; BYTES];
        while let count @ 1.. = far.read(&mut buffer).await.expect("read a request") {
            far.write_all(&buffer[..count]).await.expect("write a reply");
        }
    });
    let mut steps = 0;
    for step in steps_until(end) {
        let (request, mut reply) = ([step as u8; BYTES], [0; BYTES]);
        near.write_all(&request).await.expect("write a request");
        near.read_exact(&mut reply).await.expect("read a reply");
        assert_eq!(reply, request);
        steps += 1;
    }
    steps
}

async fn connected_pair() -> std::io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let near = TcpStream::connect(listener.local_addr()?).await?;
    let (far, _) = listener.accept().await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}
