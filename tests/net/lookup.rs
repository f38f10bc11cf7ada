//! Addresses and names. The only name used is `localhost`, which needs no DNS server.

use crate::common::*;
use gpm::net::{ToSocketAddrs, lookup_host};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

async fn all(host: impl ToSocketAddrs) -> Vec<SocketAddr> {
    lookup_host(host).await.unwrap().collect()
}

#[test]
fn literal_addresses_never_touch_the_pool() {
    run_on(builder(1).max_blocking_threads(1).build().unwrap(), async || {
        let gate = Gate::default();
        let only_thread = gpm::task::spawn_blocking(sleep_at(&gate));
        let v4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 80);
        let v6 = SocketAddrV6::new(Ipv6Addr::LOCALHOST, 80, 0, 0);
        let both = [SocketAddr::V4(v4), SocketAddr::V6(v6)];

        let forms_of_v4 = [
            all(v4).await,
            all(both[0]).await,
            all("127.0.0.1:80").await,
            all(String::from("127.0.0.1:80")).await,
            all(("127.0.0.1", 80)).await,
            all((Ipv4Addr::LOCALHOST, 80)).await,
            all((IpAddr::V4(Ipv4Addr::LOCALHOST), 80)).await,
        ];
        assert_eq!(forms_of_v4, [[both[0]]; 7]);
        let forms_of_v6 = [
            all(v6).await,
            all("[::1]:80").await,
            all((String::from("::1"), 80)).await,
            all((Ipv6Addr::LOCALHOST, 80)).await,
        ];
        assert_eq!(forms_of_v6, [[both[1]]; 4]);
        assert_eq!(all(&both[..]).await, both);

        // A name does, and its P is free meanwhile.
        let name = spawn_asleep(all("localhost:80"));
        gate.open();
        only_thread.await.unwrap();
        assert!(name.await.unwrap().contains(&both[0]));
    });
}

#[test]
fn connect_takes_a_name() {
    run(1, async || {
        let listener = TcpListener::bind(("localhost", 0)).await.unwrap();
        let addr = listener.local_addr().unwrap();
        let stream = TcpStream::connect(format!("localhost:{}", addr.port())).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), addr);
    });
}

#[test]
fn connect_and_bind_try_each_address_and_give_the_last_error() {
    run(1, async || {
        let (refusing, listener) = (refusing_socket(), TcpListener::bind(ANY_PORT).await.unwrap());
        let (refused, open) = (refusing.local_addr().unwrap(), listener.local_addr().unwrap());

        let stream = TcpStream::connect(&[refused, open, refused][..]).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);
        assert_eq!(kind_of(TcpStream::connect(refused).await), ErrorKind::ConnectionRefused);

        TcpListener::bind(&[open, ANY_PORT.parse().unwrap()][..]).await.unwrap();
        assert_eq!(kind_of(TcpListener::bind(&[open, open][..]).await), ErrorKind::AddrInUse);
    });
}

#[test]
fn a_malformed_or_missing_address_is_invalid_input() {
    run(1, async || {
        for text in ["", "localhost", "localhost:", "localhost:65536", "127.0.0.1"] {
            assert_eq!(kind_of(lookup_host(text).await), ErrorKind::InvalidInput, "{text:?}");
        }
        let none: &[SocketAddr] = &[];
        assert_eq!(kind_of(TcpStream::connect(none).await), ErrorKind::InvalidInput);
        let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
        assert_eq!(kind_of(socket.send_to(b"x", none).await), ErrorKind::InvalidInput);
    });
}
