//! Libraries that work on gpm as they are, with the real Tokio and no patch.

mod runtime_free;
mod tls;
mod tokio_bound;
mod tokio_sync;

use std::time::Duration;

use futures::future::{Either, select, try_join_all};
use gpm::net::{TcpListener, TcpStream};

const BRIEF: Duration = Duration::from_millis(5);

/// Runs `test` as a task on two Ps, and fails if it hangs.
fn run(test: impl Future<Output = ()> + Send + 'static) {
    let runtime = gpm::runtime::Builder::new().procs(2).build().unwrap();
    // The deadline goes first, or its wake-up could make up for one that was lost.
    let deadline = Box::pin(gpm::time::sleep(Duration::from_secs(30)));
    let first = runtime.block_on(runtime.spawn(select(deadline, Box::pin(test)))).unwrap();
    assert!(matches!(first, Either::Right(_)), "the test hung");
}

/// Runs `body(n, shared.clone())` in a task for each `n` below `count`, and gives their outputs.
async fn in_tasks<T: Clone, F>(count: u64, shared: T, body: impl Fn(u64, T) -> F) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(|n| gpm::spawn(body(n, shared.clone()))).collect();
    drop(shared);
    try_join_all(tasks).await.unwrap()
}

async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (near, listener.accept().await.unwrap().0)
}
