//! UDP over loopback. One datagram of each pair is in flight at a time, so none is dropped.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::time::Instant;

use super::harness::{nanos_each, spawn_and_sum};
use crate::runtimes::Runtime;
use crate::sample::{Params, Sample};

const MESSAGE: usize = 64;

pub fn round_trips<R: Runtime>(rt: &R, params: Params) -> Sample {
    rt.run(async move {
        let clients: Vec<_> = (0..params.size).map(|_| served::<R>().expect("bind")).collect();
        let drive = |time| {
            let (end, clients) = (Instant::now() + time, &clients);
            spawn_and_sum::<R, _>(params.size, move |i| call_until::<R>(end, clients[i].clone()))
        };
        drive(params.warm_up()).await;
        let start = Instant::now();
        let trips = drive(params.time).await;
        Sample::of("ns", nanos_each(start.elapsed(), trips))
    })
}

/// A socket whose peer is a task that echoes.
fn served<R: Runtime>() -> io::Result<Arc<R::Udp>> {
    let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
    let (client, server) = (bind()?, bind()?);
    for (socket, peer) in [(&client, &server), (&server, &client)] {
        socket.connect(peer.local_addr()?)?;
        socket.set_nonblocking(true)?;
    }
    let server = R::udp(server)?;
    R::detach(async move {
        let mut buf = [0; 1024];
        loop {
            let n = R::recv(&server, &mut buf).await.expect("receive a request");
            R::send(&server, &buf[..n]).await.expect("reply");
        }
    });
    R::udp(client).map(Arc::new)
}

async fn call_until<R: Runtime>(end: Instant, socket: Arc<R::Udp>) -> usize {
    let mut reply = [0; 1024];
    let mut trips = 0;
    while trips == 0 || Instant::now() < end {
        let request = [trips as u8; MESSAGE];
        R::send(&socket, &request).await.expect("send a request");
        let n = R::recv(&socket, &mut reply).await.expect("receive the reply");
        assert_eq!(reply[..n], request);
        trips += 1;
    }
    trips
}
