//! tonic. The service is what `protoc` would generate for a stream of `UInt64Value` each way.

use std::convert::Infallible;

use axum::Router;
use axum::extract::Request as HttpRequest;
use axum::routing::post;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::support::*;

on_each_flavor!(
    a_call_takes_turns_with_its_server,
    long_streams_share_one_channel,
    a_deadline_cancels_a_call,
);

async fn squares(request: HttpRequest) -> impl axum::response::IntoResponse {
    let method = tower::service_fn(async |request: Request<Streaming<u64>>| {
        Ok(Response::new(request.into_inner().map_ok(|n| {
            assert_is_g();
            n * n
        })))
    });
    tonic::server::Grpc::new(ProstCodec::default()).streaming(method, request).await
}

/// A server, and a channel to it.
struct Fixture {
    channel: Channel,
    stop: oneshot::Sender<()>,
    server: JoinHandle<Result<(), tonic::transport::Error>>,
}

impl Fixture {
    async fn start() -> Self {
        let methods = Router::new()
            .route("/test.Math/Squares", post(squares))
            .route("/test.Math/Never", post(std::future::pending::<Infallible>));
        let (listener, address) = listen().await;
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let (stop, stopped) = oneshot::channel();
        let server = Server::builder()
            .add_routes(Routes::from(methods))
            .serve_with_incoming_shutdown(incoming, async { stopped.await.unwrap_or(()) });
        let server = tokio::spawn(server);
        let endpoint = Channel::from_shared(format!("http://{address}")).unwrap();
        Self { channel: endpoint.connect().await.unwrap(), stop, server }
    }

    async fn shut_down(self) {
        self.stop.send(()).unwrap();
        self.server.await.unwrap().unwrap();
    }
}

async fn call(
    channel: Channel,
    path: &str,
    request: Request<impl Stream<Item = u64> + Send + 'static>,
) -> Result<Streaming<u64>, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let response = client.streaming(request, path.parse().unwrap(), ProstCodec::default()).await;
    response.map(Response::into_inner)
}

async fn a_call_takes_turns_with_its_server() {
    let fixture = Fixture::start().await;
    let (questions, mut asked) = mpsc::channel(1);
    let request = Request::new(stream::poll_fn(move |cx| asked.poll_recv(cx)));
    let mut answers = call(fixture.channel.clone(), "/test.Math/Squares", request).await.unwrap();
    for n in 0..200 {
        questions.send(n).await.unwrap();
        assert_eq!(answers.message().await.unwrap(), Some(n * n));
    }
    drop(questions);
    assert_eq!(answers.message().await.unwrap(), None);
    drop(answers);
    fixture.shut_down().await;
}

async fn long_streams_share_one_channel() {
    let fixture = Fixture::start().await;
    let calls = in_tasks(16, |_| {
        let request = Request::new(stream::iter(0..2000));
        let answers = call(fixture.channel.clone(), "/test.Math/Squares", request);
        async {
            let answers: Vec<_> = answers.await.unwrap().map(Result::unwrap).collect().await;
            assert!(answers.into_iter().eq((0..2000).map(|n| n * n)));
        }
    });
    calls.await;
    fixture.shut_down().await;
}

async fn a_deadline_cancels_a_call() {
    let fixture = Fixture::start().await;
    let mut request = Request::new(stream::empty());
    request.set_timeout(BRIEF);
    let status = call(fixture.channel.clone(), "/test.Math/Never", request).await.unwrap_err();
    assert_eq!(status.code(), Code::Cancelled, "{status}");
    fixture.shut_down().await;
}
