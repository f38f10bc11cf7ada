//! An HTTP/1.1 server: `cargo run -p gpm-hyper --example server [ADDRESS]`.

use std::time::Duration;

use gpm::net::TcpListener;
use gpm_hyper::{GpmIo, GpmTimer};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, http};

#[gpm::main]
async fn main() -> std::io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:3000".to_owned());
    let listener = TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let mut http = http1::Builder::new();
    http.timer(GpmTimer::new());
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let connection = http.serve_connection(GpmIo::new(stream), service_fn(greet));
                gpm::spawn(async move {
                    if let Err(error) = connection.await {
                        eprintln!("{peer}: {error}");
                    }
                });
            }
            // Most likely the descriptors have run out, and some will be free soon.
            Err(error) => {
                eprintln!("accept: {error}");
                gpm::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn greet(request: Request<Incoming>) -> http::Result<Response<String>> {
    let text = format!("task {} answers {}\n", gpm::task::id(), request.uri());
    Response::builder().header("content-type", "text/plain").body(text)
}
