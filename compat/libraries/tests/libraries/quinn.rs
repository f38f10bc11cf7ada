//! quinn, which uses `UdpSocket::try_io` and resets its timers all the time.

use std::sync::Arc;

use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, ServerConfig, TransportConfig};

use crate::support::*;

on_each_flavor!(streams_echo_and_the_connection_closes, an_idle_connection_times_out);

/// The client's endpoint, and both ends of a connection from it.
async fn connect(transport: TransportConfig) -> (Endpoint, Connection, Connection) {
    let loopback = "127.0.0.1:0".parse().unwrap();
    let (certificate, key) = certificate();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let mut config = ClientConfig::with_root_certificates(Arc::new(roots)).unwrap();
    config.transport_config(Arc::new(transport));

    let server = ServerConfig::with_single_cert(vec![certificate], key).unwrap();
    let server = Endpoint::server(server, loopback).unwrap();
    let client = Endpoint::client(loopback).unwrap();
    let near = client.connect_with(config, server.local_addr().unwrap(), "localhost").unwrap();
    let (near, far) =
        tokio::try_join!(near, async { server.accept().await.unwrap().await }).unwrap();
    (client, near, far)
}

async fn streams_echo_and_the_connection_closes() {
    let (client, near, far) = connect(TransportConfig::default()).await;
    tokio::spawn(async move {
        while let Ok((mut send, mut receive)) = far.accept_bi().await {
            tokio::spawn(async move {
                assert_is_g();
                tokio::io::copy(&mut receive, &mut send).await.unwrap();
                send.finish().unwrap();
            });
        }
    });

    let echoes = in_tasks(16, |n| {
        let near = near.clone();
        async move {
            let (mut send, mut receive) = near.open_bi().await.unwrap();
            let sent = payload(n * 20_000);
            let write = async {
                send.write_all(&sent).await.unwrap();
                send.finish().unwrap();
            };
            let ((), echoed) = tokio::join!(write, receive.read_to_end(sent.len()));
            assert!(echoed.unwrap() == sent);
        }
    });
    echoes.await;

    near.close(0u32.into(), b"done");
    client.wait_idle().await;
}

async fn an_idle_connection_times_out() {
    let mut transport = TransportConfig::default();
    // The handshake has to fit in this too.
    transport.max_idle_timeout(Some(quinn::VarInt::from_u32(3000).into()));
    let (_client, near, _far) = connect(transport).await;
    assert_eq!(near.closed().await, ConnectionError::TimedOut);
}
