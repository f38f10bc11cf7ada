//! Code that needs Tokio's runtime, called from a task through `async-compat`.

use std::net::SocketAddr;

use async_compat::{Compat, CompatExt};
use gpm::io::AsyncWriteExt as _;
use gpm::net::TcpListener;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{BRIEF, run, tcp_pair};

/// Stands for a library that uses Tokio's timers, sockets and tasks.
async fn fetch(address: SocketAddr) -> String {
    tokio::time::sleep(BRIEF).await;
    let mut text = String::new();
    tokio::net::TcpStream::connect(address).await.unwrap().read_to_string(&mut text).await.unwrap();
    tokio::spawn(async move { text.to_uppercase() }).await.unwrap()
}

#[test]
fn a_tokio_bound_call_works_in_compat() {
    run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        gpm::spawn(async move { listener.accept().await?.0.write_all(b"hello").await });
        assert_eq!(fetch(address).compat().await, "HELLO");
    });
}

#[test]
fn compat_gives_a_gpm_socket_tokios_io_traits() {
    run(async {
        let (near, far) = tcp_pair().await;
        Compat::new(near).write_u32(7).await.unwrap();
        assert_eq!(Compat::new(far).read_u32().await.unwrap(), 7);
    });
}
