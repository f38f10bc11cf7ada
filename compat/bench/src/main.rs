//! A plain axum program: `WORKERS`. It prints its address, then serves until it is killed.

use std::num::NonZeroUsize;
use std::time::Duration;
use std::{env, io};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

fn main() -> io::Result<()> {
    let workers = env::args().nth(1).and_then(|text| text.parse::<NonZeroUsize>().ok());
    let workers = workers.ok_or_else(|| io::Error::other("usage: WORKERS"))?;
    Builder::new_multi_thread()
        .worker_threads(workers.get())
        .enable_all()
        .build()?
        .block_on(serve())
}

async fn serve() -> io::Result<()> {
    let app = Router::new()
        .route("/", get(async || "Hello, world!"))
        .route("/echo/{text}", get(async |Path(text): Path<String>| text))
        .route("/block", get(async || std::thread::sleep(Duration::from_millis(50))));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    axum::serve(listener, app).await
}
