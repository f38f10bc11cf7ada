//! redis, against a real Redis.

use futures::StreamExt;
use redis::aio::{ConnectionManagerConfig, MultiplexedConnection};
use redis::{AsyncConnectionConfig, AsyncTypedCommands, Client};

use crate::support::*;

on_each_flavor!(
    many_tasks_share_one_connection,
    a_subscriber_gets_every_message_in_order,
    a_blocking_command_times_out,
    the_manager_reconnects,
);

fn client() -> Client {
    Client::open(server_url("REDIS_URL")).unwrap()
}

/// The default timeouts are too tight for a loaded machine.
fn patient() -> AsyncConnectionConfig {
    let config = AsyncConnectionConfig::new().set_connection_timeout(Some(DEADLINE));
    config.set_response_timeout(Some(DEADLINE))
}

async fn connect() -> MultiplexedConnection {
    client().get_multiplexed_async_connection_with_config(&patient()).await.unwrap()
}

async fn many_tasks_share_one_connection() {
    let (mut redis, key) = (connect().await, unique_name());
    let increments = in_tasks(50, |_| {
        let (mut redis, key) = (redis.clone(), key.clone());
        async move {
            for _ in 0..40 {
                redis.incr(&key, 1).await.unwrap();
                assert_is_g();
            }
        }
    });
    increments.await;
    assert_eq!(redis.get_int(&key).await.unwrap(), Some(2000));

    let (sent, mut pipeline) = (payload(LARGE), redis::pipe());
    pipeline.set(&key, &sent[..]).ignore().get(&key);
    let (stored,): (Vec<u8>,) = pipeline.query_async(&mut redis).await.unwrap();
    assert!(stored == sent);
}

async fn a_subscriber_gets_every_message_in_order() {
    let (mut redis, channel) = (connect().await, unique_name());
    let mut subscriber = client().get_async_pubsub().await.unwrap();
    subscriber.subscribe(&channel).await.unwrap();
    let heard = tokio::spawn(async move {
        let numbers = subscriber.on_message().map(|message| message.get_payload::<u32>().unwrap());
        numbers.take(200).collect::<Vec<_>>().await
    });
    for n in 0..200 {
        redis.publish(&channel, n).await.unwrap();
    }
    assert_eq!(heard.await.unwrap(), Vec::from_iter(0..200));
}

async fn a_blocking_command_times_out() {
    let mut redis = connect().await;
    redis.set_response_timeout(BRIEF);
    assert!(redis.blpop(unique_name(), 0.0).await.unwrap_err().is_timeout());
}

async fn the_manager_reconnects() {
    let config = ConnectionManagerConfig::new().set_connection_timeout(Some(DEADLINE));
    let config = config.set_response_timeout(Some(DEADLINE));
    let mut managed = client().get_connection_manager_with_config(config).await.unwrap();
    let first = managed.client_id().await.unwrap();
    let mut kill = redis::cmd("CLIENT");
    kill.arg("KILL").arg("ID").arg(first).exec_async(&mut connect().await).await.unwrap();

    // The command that finds the connection gone fails, and starts the reconnection.
    let second = match managed.client_id().await {
        Ok(id) => id,
        Err(_) => managed.client_id().await.unwrap(),
    };
    assert_ne!(first, second);
}
