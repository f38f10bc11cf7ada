//! tokio-postgres, against a real PostgreSQL.

use std::pin::pin;

use axum::body::Bytes;
use futures::future::try_join_all;
use futures::{SinkExt, TryStreamExt};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, NoTls};

use crate::support::*;

on_each_flavor!(
    queries_are_pipelined_over_tcp,
    queries_are_pipelined_over_a_unix_socket,
    copy_streams_rows_in_and_out,
    a_query_is_cancelled_from_a_second_connection,
);

async fn connect(variable: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(&server_url(variable), NoTls).await.unwrap();
    tokio::spawn(async {
        assert_is_g();
        connection.await
    });
    client
}

async fn pipeline(client: Client) {
    let double = client.prepare("SELECT $1::int * 2").await.unwrap();
    let query = async |n: i32| client.query_one(&double, &[&n]).await;
    let rows = try_join_all((0..500).map(query)).await.unwrap();
    assert!(rows.iter().map(|row| row.get::<_, i32>(0)).eq((0..500).map(|n| n * 2)));

    let sent = payload(LARGE);
    let row = client.query_one("SELECT $1::bytea", &[&sent]).await.unwrap();
    assert!(row.get::<_, &[u8]>(0) == sent);
}

async fn queries_are_pipelined_over_tcp() {
    pipeline(connect("POSTGRES_URL").await).await;
}

async fn queries_are_pipelined_over_a_unix_socket() {
    pipeline(connect("POSTGRES_UNIX_URL").await).await;
}

async fn copy_streams_rows_in_and_out() {
    let client = connect("POSTGRES_URL").await;
    client.batch_execute("CREATE TEMPORARY TABLE numbers (n int)").await.unwrap();
    let lines = || (0..5000).map(|n| Bytes::from(format!("{n}\n")));

    let mut sink = pin!(client.copy_in("COPY numbers FROM STDIN").await.unwrap());
    for line in lines() {
        sink.send(line).await.unwrap();
    }
    assert_eq!(sink.finish().await.unwrap(), 5000);

    let rows = client.copy_out("COPY numbers TO STDOUT").await.unwrap();
    assert!(rows.try_collect::<Vec<_>>().await.unwrap().into_iter().eq(lines()));
}

async fn a_query_is_cancelled_from_a_second_connection() {
    let client = connect("POSTGRES_URL").await;
    let mut query = pin!(client.batch_execute("SELECT pg_sleep(3600)"));
    // The server ignores a cancellation that comes before the query.
    let outcome = loop {
        match tokio::time::timeout(BRIEF, &mut query).await {
            Ok(outcome) => break outcome,
            Err(_) => client.cancel_token().cancel_query(NoTls).await.unwrap(),
        }
    };
    assert_eq!(outcome.unwrap_err().code(), Some(&SqlState::QUERY_CANCELED));
}
