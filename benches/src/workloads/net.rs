//! TCP over loopback.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::net::sockopt::set_socket_linger;

use super::harness::{Latch, nanos_each, spawn_and_sum, time_rounds};
use crate::runtimes::{Runtime, Stream};
use crate::sample::{Params, Sample};
use crate::usage::{CpuMeter, raise_descriptor_limit, resident_bytes};

const MESSAGE: usize = 64;
const REQUEST_PERIOD: Duration = Duration::from_millis(1);
/// Descriptors left for the listener, the standard streams and the runtime itself.
const SPARE_DESCRIPTORS: usize = 128;

pub fn echo<R: Runtime>(rt: &R, params: Params) -> Sample {
    let connections = params.size.min((raise_descriptor_limit() - SPARE_DESCRIPTORS) / 2);
    let root = async move {
        let (listener, address) = R::listen().await?;
        let mut clients = Vec::new();
        for _ in 0..connections {
            clients.push(R::connect(address).await?);
            let mut stream = R::accept(&listener).await?;
            R::detach(async move { serve(&mut stream, usize::MAX).await.expect("serve") });
        }
        drive::<R>(&mut clients, params.warm_up()).await?;
        let start = Instant::now();
        let trips = drive::<R>(&mut clients, params.time).await?;
        io::Result::Ok(Sample::of("ns", nanos_each(start.elapsed(), trips)))
    };
    rt.run(root).expect("echo")
}

/// Keeps every client busy for `time`, each in a task, and gives the number of round trips.
async fn drive<R: Runtime>(clients: &mut Vec<R::Stream>, time: Duration) -> io::Result<usize> {
    let end = Instant::now() + time;
    let tasks: Vec<_> = clients.drain(..).map(|stream| R::spawn(call_until(end, stream))).collect();
    let mut total = 0;
    for task in tasks {
        let (stream, trips) = task.await?;
        clients.push(stream);
        total += trips;
    }
    Ok(total)
}

async fn call_until<S: Stream>(end: Instant, mut stream: S) -> io::Result<(S, usize)> {
    let mut reply = [0; MESSAGE];
    let mut trips = 0;
    while trips == 0 || Instant::now() < end {
        let request = [trips as u8; MESSAGE];
        stream.write_all(&request).await?;
        stream.read_exact(&mut reply).await?;
        assert_eq!(reply, request);
        trips += 1;
    }
    Ok((stream, trips))
}

/// Echoes up to `messages` messages, or until the peer closes.
async fn serve(stream: &mut impl Stream, messages: usize) -> io::Result<()> {
    // Longer than a message, as in a real server: a runtime may learn from a short read.
    let mut buf = [0; 1024];
    let mut echoed = 0;
    while echoed / MESSAGE < messages {
        let n = stream.read(&mut buf).await?;
        if n == 0 {
            break;
        }
        stream.write_all(&buf[..n]).await?;
        echoed += n;
    }
    Ok(())
}

/// Each client connects, waits for the server's one byte, and resets the connection.
pub fn accepts<R: Runtime>(rt: &R, params: Params) -> Sample {
    /// Connections that a client makes in one round.
    const EACH: usize = 32;

    rt.run(async move {
        let (listener, address) = R::listen().await.expect("listen");
        R::detach(async move {
            loop {
                let mut stream = R::accept(&listener).await.expect("accept");
                R::detach(async move {
                    stream.write_all(b"!").await.expect("greet");
                    stream.read(&mut [0]).await.expect_err("the client resets");
                });
            }
        });
        let client = move |_| async move {
            for _ in 0..EACH {
                let mut stream = R::connect(address).await.expect("connect");
                stream.read_exact(&mut [0]).await.expect("be greeted");
                // An orderly close would keep the port for a minute, and they would run out.
                set_socket_linger(&stream, Some(Duration::ZERO)).expect("set the linger time");
            }
            EACH
        };
        let round = || spawn_and_sum::<R, _>(params.size, client);
        time_rounds(params, params.size * EACH, round).await
    })
}

/// The memory of a server with a task waiting on each connection. The clients are bare sockets.
pub fn idle_connections<R: Runtime>(rt: &R, params: Params) -> Sample {
    let connections = params.size.min((raise_descriptor_limit() - SPARE_DESCRIPTORS) / 2);
    let started = Latch::leak();
    started.set(connections);
    let root = async move {
        let (listener, address) = R::listen().await?;
        let mut clients = Vec::with_capacity(connections);
        let before = resident_bytes();
        for _ in 0..connections {
            // On loopback the kernel answers at once.
            let client = TcpStream::connect(address)?;
            set_socket_linger(&client, Some(Duration::ZERO))?;
            clients.push(client);
            let mut stream = R::accept(&listener).await?;
            R::detach(async move {
                started.count_down();
                stream.read(&mut [0]).await.expect_err("the client only resets");
            });
        }
        started.wait().await;
        io::Result::Ok(Sample::of("bytes", (resident_bytes() - before) / connections as f64))
    };
    rt.run(root).expect("hold connections")
}

/// The CPU time of a lightly loaded server. Its client is another process, and so not counted.
pub fn paced_requests<R: Runtime>(rt: &R, params: Params) -> Sample {
    let requests_in = |time: Duration| time.div_duration_f64(REQUEST_PERIOD).ceil() as usize;
    let (warm_up, measured) = (requests_in(params.warm_up()), requests_in(params.quiet_time()));

    let (listener, address) = rt.run(async { R::listen().await }).expect("listen");
    let mut client = Command::new(env::current_exe().expect("find this program"))
        .args(["client", &address.port().to_string(), &(warm_up + measured).to_string()])
        .spawn()
        .expect("start the client");
    let cpu = rt.run(async move {
        let mut stream = R::accept(&listener).await?;
        serve(&mut stream, warm_up).await?;
        let meter = CpuMeter::start();
        serve(&mut stream, measured).await?;
        io::Result::Ok(meter.percent_of_a_core())
    });
    assert!(client.wait().expect("wait for the client").success());
    Sample::of("cpu", cpu.expect("serve"))
}

/// The client of [`paced_requests`], for Go's server too.
pub fn paced_client(port: u16, requests: u32) -> io::Result<()> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_nodelay(true)?;
    let mut reply = [0; MESSAGE];
    let start = Instant::now();
    for i in 0..requests {
        thread::sleep((REQUEST_PERIOD * i).saturating_sub(start.elapsed()));
        let request = [i as u8; MESSAGE];
        stream.write_all(&request)?;
        stream.read_exact(&mut reply)?;
        assert_eq!(reply, request);
    }
    Ok(())
}
