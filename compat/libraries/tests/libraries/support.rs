//! What the tests share.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;

/// A wait that is meant to run out.
pub const BRIEF: Duration = Duration::from_millis(20);

/// A wait that is not: far more than any test needs, even on a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(40);

/// More than the buffers of a socket hold, so that the writer has to wait.
pub const LARGE: usize = 8 << 20;

/// Fails if `test` hangs, or if it is not on gpm.
pub async fn watched(test: impl Future<Output = ()>) {
    gpm::runtime::Handle::try_current().expect("#[tokio::test] did not start a gpm runtime");
    // The deadline goes first, or its wake-up could make up for one that was lost.
    tokio::select! {
        biased;
        () = tokio::time::sleep(DEADLINE) => panic!("still running after {DEADLINE:?}"),
        () = test => {}
    }
}

/// Fails unless the caller is a G, which Tokio's API takes for its own task.
#[track_caller]
pub fn assert_is_g() {
    let g = gpm::task::try_id().expect("this is not a G");
    assert_eq!(g.to_string(), tokio::task::id().to_string());
}

/// Runs `body(n)` in a task for each `n` below `count`, all at once.
pub async fn in_tasks<F>(count: usize, body: impl Fn(usize) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(|n| tokio::spawn(body(n))).collect();
    futures::future::try_join_all(tasks).await.unwrap();
}

pub fn payload(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}

/// Listens on a free loopback port.
pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves `app` until the test ends.
pub async fn serve(app: axum::Router) -> SocketAddr {
    let (listener, address) = listen().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

/// An HTTP client that uses no proxy and trusts only `roots`.
#[allow(deprecated, reason = "rustls prefers aws-lc, but ring builds much faster")]
pub fn http_client(roots: &[CertificateDer<'_>]) -> reqwest::ClientBuilder {
    // Only the first test to get here succeeds, and that is enough.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let roots = roots.iter().map(|root| reqwest::Certificate::from_der(root).unwrap());
    reqwest::Client::builder().no_proxy().tls_certs_only(roots)
}

/// A new self-signed certificate for `localhost`, and its key.
pub fn certificate() -> (CertificateDer<'static>, PrivateKeyDer<'static>) {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    (issued.cert.into(), PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into()))
}

/// Where the server is that `run.py` started.
pub fn server_url(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: use run.py"))
}

/// A name for a table, key or channel that no other test uses.
pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("name_{}_{}", std::process::id(), NEXT.fetch_add(1, Relaxed))
}
