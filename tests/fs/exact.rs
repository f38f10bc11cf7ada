//! What a write reports is what lands, whatever comes between its polls.

use crate::common::*;
use gpm::task::yield_now;

async fn each_kind_of_file() -> [(File, std::fs::File); 2] {
    [file_with(b""), slow_file_with(b"").await]
}

#[test]
fn a_write_that_is_pending_has_taken_nothing() {
    run(1, async || {
        let (mut file, witness) = slow_file_with(b"").await;
        let pool = HeldPool::new();
        pool.write_behind(&mut file, b"same");
        pool.cancel(file.write(b"same"));
        pool.cancel(file.write(b"other"));
        pool.holds_up(file.write_all(b"same")).await.unwrap();
        file.flush().await.unwrap();
        assert_eq!(contents(&witness), b"samesame");
    });
}

#[test]
fn a_log_that_gives_up_each_wait_to_flush_holds_each_record_once() {
    on_both_flavours(async || {
        for (mut file, witness) in each_kind_of_file().await {
            let records: Vec<_> = (0..100).map(|n| format!("record {}\n", n / 3)).collect();
            for record in &records {
                while file.write_all(record.as_bytes()).now_or_never().is_none() {
                    file.flush().await.unwrap();
                    yield_now().await;
                }
            }
            file.flush().await.unwrap();
            assert_eq!(contents(&witness), records.concat().as_bytes());
        }
    });
}

#[test]
fn a_buffered_writer_repeats_nothing_after_a_cancelled_flush() {
    run(1, async || {
        let (file, witness) = slow_file_with(b"").await;
        let mut log = gpm::io::BufWriter::new(file);
        log.write_all(b"same\n").await.unwrap();
        cancel(log.flush()).await;
        log.write_all(b"same\n").await.unwrap();
        log.flush().await.unwrap();
        assert_eq!(contents(&witness), b"same\nsame\n");
    });
}

#[test]
fn the_halves_of_a_split_file_repeat_nothing_and_both_end() {
    on_both_flavours(async || {
        for (file, witness) in each_kind_of_file().await {
            // A clone's reads go to the pool.
            let (mut reader, mut writer) = file.try_clone().await.unwrap().split();
            let reading = gpm::spawn(async move {
                for _ in 0..300 {
                    assert_eq!(reader.read(&mut [0; 64]).await.unwrap(), 0);
                }
            });
            for _ in 0..50 {
                writer.write_all(b"once\n").await.unwrap();
                yield_now().await;
            }
            writer.flush().await.unwrap();
            reading.await.unwrap();
            assert_eq!(contents(&witness), b"once\n".repeat(50));
        }
    });
}

#[test]
fn the_writes_of_clones_land_in_the_order_in_which_they_returned() {
    on_both_flavours(async || {
        for (file, witness) in each_kind_of_file().await {
            let mut handles = [file.try_clone().await.unwrap(), file];
            for n in 0..100 {
                handles[usize::from(n % 2)].write_all(&[n]).await.unwrap();
            }
            handles[0].flush().await.unwrap();
            assert!(contents(&witness).into_iter().eq(0..100));
        }
    });
}

#[test]
fn writes_from_two_runtimes_land_in_order() {
    watched(|| {
        let (runtimes, (mut file, witness)) = ([one_thread(), one_thread()], file_with(b""));
        for n in 0..=255 {
            runtimes[usize::from(n % 2)].block_on(file.write_all(&[n])).unwrap();
        }
        drop(runtimes);
        assert!(contents(&witness).into_iter().eq(0..=255));
    });
}
