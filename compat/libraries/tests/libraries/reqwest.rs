//! reqwest, against axum and tokio-rustls.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use reqwest::{Client, Version};
use rustls::pki_types::CertificateDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::support::*;

on_each_flavor!(
    http1,
    http2,
    http1_over_rustls,
    http2_over_rustls,
    a_timeout_ends_a_request_and_the_client_carries_on,
    a_refused_connection_is_an_error,
    the_blocking_client_runs_a_runtime_of_its_own,
);

fn app() -> Router {
    let echo = async |body: Bytes| {
        assert_is_g();
        body
    };
    let app = Router::new().route("/", post(echo)).route("/never", get(std::future::pending::<()>));
    app.layer(DefaultBodyLimit::disable())
}

/// Sends a large body, then many small ones at once.
async fn exercise(client: Client, url: String, version: Version) {
    let echo = |len| {
        let request = client.post(&url).body(payload(len)).send();
        async move {
            let response = request.await.unwrap().error_for_status().unwrap();
            assert_eq!(response.version(), version);
            assert!(response.bytes().await.unwrap() == payload(len));
        }
    };
    echo(LARGE).await;
    in_tasks(32, |n| echo(n * 1000)).await;
}

async fn http1() {
    // A name, so that hyper's resolver runs on the blocking pool.
    let url = format!("http://localhost:{}/", serve(app()).await.port());
    let client = http_client(&[]).local_address("127.0.0.1".parse().ok());
    exercise(client.build().unwrap(), url, Version::HTTP_11).await;
}

async fn http2() {
    let url = format!("http://{}/", serve(app()).await);
    let client = http_client(&[]).http2_prior_knowledge().http2_keep_alive_interval(BRIEF);
    exercise(client.build().unwrap(), url, Version::HTTP_2).await;
}

async fn http1_over_rustls() {
    over_rustls("http/1.1", Version::HTTP_11).await;
}

async fn http2_over_rustls() {
    over_rustls("h2", Version::HTTP_2).await;
}

async fn over_rustls(protocol: &str, version: Version) {
    let (address, root) = serve_tls(protocol).await;
    let client = http_client(&[root]).resolve("localhost", address).build().unwrap();
    exercise(client, format!("https://localhost:{}/", address.port()), version).await;
}

async fn a_timeout_ends_a_request_and_the_client_carries_on() {
    let address = serve(app()).await;
    let client = http_client(&[]).build().unwrap();
    let never = client.get(format!("http://{address}/never")).timeout(BRIEF).send();
    assert!(never.await.unwrap_err().is_timeout());
    let response = client.post(format!("http://{address}/")).body("again").send().await.unwrap();
    assert_eq!(response.text().await.unwrap(), "again");
}

async fn a_refused_connection_is_an_error() {
    // Bound but not listening, so no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    assert!(http_client(&[]).build().unwrap().get(url).send().await.unwrap_err().is_connect());
}

async fn the_blocking_client_runs_a_runtime_of_its_own() {
    let url = format!("http://{}/", serve(app()).await);
    let fetch = tokio::task::spawn_blocking(move || {
        let client = reqwest::blocking::ClientBuilder::from(http_client(&[])).build()?;
        client.post(url).body(payload(LARGE)).send()?.bytes()
    });
    assert!(fetch.await.unwrap().unwrap() == payload(LARGE));
}

/// Serves the app over TLS, offering only `protocol`, and gives the certificate to trust.
#[allow(deprecated, reason = "rustls prefers aws-lc, but ring builds much faster")]
async fn serve_tls(protocol: &str) -> (SocketAddr, CertificateDer<'static>) {
    let (certificate, key) = certificate();
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let mut config = config.with_single_cert(vec![certificate.clone()], key).unwrap();
    config.alpn_protocols = vec![protocol.into()];

    let (tcp, address) = listen().await;
    let listener = TlsListener { tcp, acceptor: Arc::new(config).into() };
    let listener = listener.tap_io(|stream| stream.get_ref().0.set_nodelay(true).unwrap());
    tokio::spawn(axum::serve(listener, app()).into_future());
    (address, certificate)
}

struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = self.tcp.accept().await.unwrap();
            // The client's pool abandons the connections that it turns out not to need.
            if let Ok(stream) = self.acceptor.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
