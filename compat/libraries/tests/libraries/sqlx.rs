//! sqlx, against a real PostgreSQL.

use futures::TryStreamExt;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, PgPool, query, query_scalar};

use crate::support::*;

on_each_flavor!(
    many_tasks_share_a_small_pool_for_transactions,
    rows_arrive_as_a_stream,
    a_listener_hears_a_notification,
    the_pool_closes_idle_connections,
);

fn options() -> PgPoolOptions {
    PgPoolOptions::new().max_connections(3).after_release(|_, _| {
        // A connection goes back to the pool in a task that sqlx spawns.
        assert_is_g();
        Box::pin(async { Ok(true) })
    })
}

async fn connect(options: PgPoolOptions) -> PgPool {
    options.connect(&server_url("POSTGRES_URL")).await.unwrap()
}

async fn many_tasks_share_a_small_pool_for_transactions() {
    let (pool, table) = (connect(options()).await, unique_name());
    let sql = |text: &str| AssertSqlSafe(text.replace("numbers", &table));
    query(sql("CREATE TABLE numbers (n int)")).execute(&pool).await.unwrap();

    let inserts = in_tasks(60, |n| {
        let (pool, insert) = (pool.clone(), sql("INSERT INTO numbers VALUES ($1)"));
        async move {
            let mut transaction = pool.begin().await.unwrap();
            query(insert).bind(n as i32).execute(&mut *transaction).await.unwrap();
            if n % 2 == 0 {
                transaction.commit().await.unwrap();
            }
        }
    });
    inserts.await;

    let select = query_scalar(sql("SELECT n FROM numbers ORDER BY n"));
    let committed: Vec<i32> = select.fetch_all(&pool).await.unwrap();
    assert_eq!(committed, Vec::from_iter((0..60).step_by(2)));
    pool.close().await;
}

async fn rows_arrive_as_a_stream() {
    let pool = connect(options()).await;
    let rows = query_scalar::<_, i32>("SELECT generate_series(1, 20000)").fetch(&pool);
    assert!(rows.try_collect::<Vec<_>>().await.unwrap().into_iter().eq(1..=20000));
    pool.close().await;
}

async fn a_listener_hears_a_notification() {
    let (pool, channel) = (connect(options()).await, unique_name());
    let mut listener = PgListener::connect_with(&pool).await.unwrap();
    listener.listen(&channel).await.unwrap();
    let heard = tokio::spawn(async move { listener.recv().await.unwrap() });
    query("SELECT pg_notify($1, 'hello')").bind(&channel).execute(&pool).await.unwrap();
    assert_eq!(heard.await.unwrap().payload(), "hello");
    pool.close().await;
}

async fn the_pool_closes_idle_connections() {
    let pool = connect(options().idle_timeout(BRIEF)).await;
    query("SELECT 1").execute(&pool).await.unwrap();
    while pool.size() > 0 {
        tokio::time::sleep(BRIEF).await;
    }
}
