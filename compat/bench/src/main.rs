//! A plain axum program. It prints its address, then serves until it is killed.

use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use tokio::net::TcpListener;

#[tokio::main(worker_threads = 2)]
async fn main() -> std::io::Result<()> {
    let app = Router::new()
        .route("/", get(async || "Hello, world!"))
        .route("/echo/{text}", get(async |Path(text): Path<String>| text))
        .route("/block", get(async || std::thread::sleep(Duration::from_millis(50))));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    axum::serve(listener, app).await
}
