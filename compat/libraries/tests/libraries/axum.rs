//! axum, with tungstenite for WebSockets.

use std::io::ErrorKind;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{WebSocket, WebSocketUpgrade};
use axum::routing::get;
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Barrier, Notify, mpsc};
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

on_each_flavor!(
    websockets_echo_in_both_directions_at_once,
    graceful_shutdown_finishes_requests_and_closes_idle_connections,
    a_handler_is_dropped_when_its_client_hangs_up,
);

async fn websockets_echo_in_both_directions_at_once() {
    async fn echo(mut socket: WebSocket) {
        while let Some(Ok(message)) = socket.recv().await {
            assert_is_g();
            // This fails for the closing message, which axum has answered already.
            let _ = socket.send(message).await;
        }
    }
    let upgrade = async |request: WebSocketUpgrade| request.on_upgrade(echo);
    let address = serve(Router::new().route("/", get(upgrade))).await;

    let talk = in_tasks(8, |_| async move {
        let url = format!("ws://{address}/");
        let (mut sink, mut stream) = tokio_tungstenite::connect_async(url).await.unwrap().0.split();
        let messages = || (0..40).map(|n| Message::binary(payload(n * 500)));
        let writer = tokio::spawn(async move {
            for message in messages() {
                sink.send(message).await.unwrap();
            }
            sink
        });
        for message in messages() {
            assert!(stream.next().await.unwrap().unwrap() == message);
        }
        writer.await.unwrap().close().await.unwrap();
        assert!(stream.next().await.unwrap().unwrap().is_close());
    });
    talk.await;
}

async fn graceful_shutdown_finishes_requests_and_closes_idle_connections() {
    let (meeting, stop) = (Arc::new(Barrier::new(2)), Arc::new(Notify::new()));
    let in_handler = Arc::clone(&meeting);
    let slow = async move || {
        assert_is_g();
        in_handler.wait().await;
        in_handler.wait().await;
        "finished"
    };
    let app = Router::new().route("/slow", get(slow));
    let (listener, address) = listen().await;
    let stopped = Arc::clone(&stop).notified_owned();
    let server = axum::serve(listener, app).with_graceful_shutdown(stopped);
    let server = tokio::spawn(server.into_future());

    let mut idle = TcpStream::connect(address).await.unwrap();
    idle.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    idle.read_u8().await.unwrap();
    let client = http_client(&[]).build().unwrap();
    let request = tokio::spawn(client.get(format!("http://{address}/slow")).send());
    meeting.wait().await;

    stop.notify_one();
    idle.read_to_end(&mut Vec::new()).await.unwrap();
    assert!(!server.is_finished());

    meeting.wait().await;
    assert_eq!(request.await.unwrap().unwrap().text().await.unwrap(), "finished");
    server.await.unwrap().unwrap();
}

async fn a_handler_is_dropped_when_its_client_hangs_up() {
    let (started, mut handlers) = mpsc::unbounded_channel();
    let endless = async move || {
        let (_alive, ended) = tokio::sync::oneshot::channel::<()>();
        started.send(ended).unwrap();
        std::future::pending::<()>().await;
    };
    let address = serve(Router::new().route("/", get(endless))).await;

    let mut client = TcpStream::connect(address).await.unwrap();
    client.write_all(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    let ended = handlers.recv().await.unwrap();
    assert_eq!(client.try_read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    drop(client);
    ended.await.unwrap_err();
}

/// On Tokio this would hang: the handler that blocks holds the only worker.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn handlers_that_block_their_threads_stall_no_others() {
    let all_inside = Arc::new(std::sync::Barrier::new(8));
    let block = async move || {
        assert_is_g();
        all_inside.wait();
    };
    let address = serve(Router::new().route("/", get(block))).await;
    let client = http_client(&[]).build().unwrap();
    let requests = in_tasks(8, |_| {
        let request = client.get(format!("http://{address}/")).send();
        async { assert!(request.await.unwrap().status().is_success()) }
    });
    watched(requests).await;
}
