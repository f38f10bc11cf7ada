//! Serves a runtime's metrics to Prometheus, through the `prometheus-client` crate.
//!
//! `cargo run --example prometheus` scrapes itself once and prints the answer. With an address
//! after `--`, such as `127.0.0.1:9464`, it serves there until it is stopped.

use gpm::io::{AsyncReadExt, AsyncWriteExt};
use gpm::net::{TcpListener, TcpStream};
use gpm::runtime::Handle;
use gpm::time::{Duration, sleep, timeout};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{Counter, Gauge, Histogram};
use prometheus_client::registry::{Registry, Unit};
use std::sync::Arc;
use std::{env, fmt, io};

/// Reads the metrics afresh for each scrape.
#[derive(Debug)]
struct RuntimeCollector(Handle);

impl Collector for RuntimeCollector {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let m = self.0.metrics();
        for (name, help, value) in [
            ("procs", "Ps", m.procs),
            ("idle_procs", "Ps that no thread runs", m.idle_procs),
            ("live_tasks", "Tasks that have not ended", m.live_tasks),
            ("global_queue_depth", "Tasks in the global queue", m.global_queue_depth),
            ("blocking_queue_depth", "Jobs that wait for a thread", m.blocking_queue_depth),
            ("threads", "Threads of every kind", m.threads),
            ("blocked_threads", "Threads in a poll without a P", m.blocked_threads),
            ("timers", "Armed timers", m.timers),
        ] {
            out.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&(value as i64))?;
        }
        for (name, help, value) in [
            ("spawned_tasks", "Tasks spawned", m.spawned_tasks),
            ("recycled_tasks", "Tasks spawned into a used cell", m.recycled_tasks),
            ("polls", "Polls of tasks", m.polls),
            ("steals", "Tasks that one P took from another", m.steals),
            ("parks", "Times that a P went idle", m.parks),
        ] {
            let mut counter = out.encode_descriptor(name, help, None, Counter)?;
            counter.encode_counter::<NoLabelSet, _, u64>(&value, None)?;
        }

        let mut depths =
            out.encode_descriptor("queue_depth", "Tasks queued on a P", None, Gauge)?;
        for (p, &depth) in m.local_queue_depths.iter().enumerate() {
            depths.encode_family(&[("p", p)])?.encode_gauge(&(depth as i64))?;
        }

        let mut retakes =
            out.encode_descriptor("retakes", "Ps taken from a task", None, Counter)?;
        for (site, count) in &m.retakes_by_site {
            let labels = [("site", site.to_string().replace('\\', "/"))];
            retakes.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(count, None)?;
        }

        // The crate takes `f64::MAX` for the bucket with no bound.
        let seconds =
            |time: Duration| if time == Duration::MAX { f64::MAX } else { time.as_secs_f64() };
        let delay = &m.scheduling_delay;
        let buckets: Vec<_> = delay.buckets().map(|(bound, n)| (seconds(bound), n)).collect();
        let help = "Time from runnable to polled, sampled";
        out.encode_descriptor("scheduling_delay", help, Some(&Unit::Seconds), Histogram)?
            .encode_histogram::<NoLabelSet>(seconds(delay.sum()), delay.count(), &buckets, None)
    }
}

#[gpm::main]
async fn main() -> io::Result<()> {
    let mut registry = Registry::with_prefix("gpm");
    registry.register_collector(Box::new(RuntimeCollector(Handle::current())));

    // Something to measure.
    for _ in 0..1000 {
        gpm::spawn(sleep(Duration::from_secs(60)));
    }
    gpm::spawn(async { std::thread::sleep(Duration::from_millis(20)) }).await?;

    let chosen = env::args().nth(1);
    let listener = TcpListener::bind(chosen.as_deref().unwrap_or("127.0.0.1:0")).await?;
    let address = listener.local_addr()?;
    let server = gpm::spawn(serve(listener, Arc::new(registry)));
    if chosen.is_some() {
        println!("serving http://{address}/metrics");
        return server.await?;
    }

    let (mut scraper, mut answer) = (TcpStream::connect(address).await?, String::new());
    scraper.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
    scraper.read_to_string(&mut answer).await?;
    print!("{answer}");
    Ok(())
}

async fn serve(listener: TcpListener, registry: Arc<Registry>) -> io::Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        gpm::spawn(timeout(Duration::from_secs(10), answer(stream, Arc::clone(&registry))));
    }
}

/// Just enough HTTP for a scraper: every request gets the metrics.
async fn answer(mut stream: TcpStream, registry: Arc<Registry>) -> io::Result<()> {
    let mut last_four = [0; 4];
    while &last_four != b"\r\n\r\n" {
        last_four.rotate_left(1);
        stream.read_exact(&mut last_four[3..]).await?;
    }
    let mut response = String::from(
        "HTTP/1.0 200 OK\r\n\
         Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8\r\n\r\n",
    );
    text::encode(&mut response, &registry).map_err(io::Error::other)?;
    stream.write_all(response.as_bytes()).await
}
