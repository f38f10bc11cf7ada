//! What a cancelled call leaves behind on a regular file.

use crate::common::*;

/// Some file systems write inline, and a call that has not waited cannot be cancelled.
async fn with_pooled_writes(contents: &[u8]) -> (File, std::fs::File) {
    let folder = Folder::new();
    let path = folder.file("file", contents);
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_DSYNC);
    (options.open(&path).await.unwrap(), open_both_ways(&path))
}

#[test]
fn a_cancelled_read_loses_and_repeats_no_byte() {
    run(1, async || {
        let (mut file, _) = pooled_file_with(DIGITS).await;
        cancel(file.read(&mut [0; 6])).await;
        assert_eq!(read_uninit(&mut file, 2).await.unwrap(), b"01");
        assert_eq!(rest(&mut file).await, "23456789");
    });
}

#[test]
fn a_seek_after_a_cancelled_read_starts_from_the_last_byte_delivered() {
    run(1, async || {
        let (mut file, _) = pooled_file_with(DIGITS).await;
        cancel(file.read(&mut [0; 6])).await;
        file.read_exact(&mut [0; 2]).await.unwrap();
        assert_eq!(file.seek(SeekFrom::Current(1)).await.unwrap(), 3);

        cancel(file.read(&mut [0; 4])).await;
        assert_eq!(kind_of(file.seek(SeekFrom::Current(i64::MIN)).await), ErrorKind::InvalidInput);
        assert_eq!(rest(&mut file).await, "3456789");
    });
}

#[test]
fn a_write_after_a_cancelled_read_lands_where_the_read_began() {
    run(1, async || {
        let (mut file, witness) = pooled_file_with(DIGITS).await;
        let pool = HeldPool::new();
        pool.cancel(file.read(&mut [0; 6]));
        pool.holds_up(file.write_all(b"ab")).await.unwrap();
        assert_eq!(contents(&witness), b"ab23456789");
        assert_eq!(rest(&mut file).await, "23456789");
    });
}

#[test]
fn a_change_after_a_cancelled_read_is_seen_by_the_next() {
    run(1, async || {
        let (mut file, _) = pooled_file_with(DIGITS).await;
        cancel(file.read(&mut [0; 8])).await;
        file.write_all_at(b"ab", 1).await.unwrap();
        cancel(file.read(&mut [0; 8])).await;
        file.set_len(4).await.unwrap();
        assert_eq!(rest(&mut file).await, "0ab3");

        cancel(file.read(&mut [0; 8])).await;
        file.write_all_at(b"more", 4).await.unwrap();
        assert_eq!(rest(&mut file).await, "more");
    });
}

#[test]
fn a_cancelled_read_is_undone_before_the_cursor_is_handed_on() {
    run(1, async || {
        let (mut file, _) = pooled_file_with(DIGITS).await;
        cancel(file.read(&mut [0; 6])).await;
        let mut clone = file.try_clone().await.unwrap();
        assert_eq!(read_uninit(&mut clone, 1).await.unwrap(), b"0");

        cancel(clone.read(&mut [0; 6])).await;
        assert_eq!(clone.into_std().await.stream_position().unwrap(), 1);

        let pool = HeldPool::new();
        pool.cancel(file.read(&mut [0; 6]));
        let file = file.try_into_std().unwrap_err();
        pool.release().await;
        assert_eq!(file.try_into_std().unwrap().stream_position().unwrap(), 1);
    });
}

#[test]
fn a_cancelled_seek_has_no_effect() {
    run(1, async || {
        let (mut file, witness) = file_with(DIGITS);
        cancel(file.seek(SeekFrom::Start(7))).await;
        assert_eq!(read_uninit(&mut file, 1).await.unwrap(), b"0");
        cancel(file.seek(SeekFrom::End(0))).await;
        file.write_all(b"x").await.unwrap();
        assert_eq!(contents(&witness), b"0x23456789");
        cancel(file.seek(SeekFrom::Current(2))).await;
        assert_eq!(file.seek(SeekFrom::Current(2)).await.unwrap(), 4);
        cancel(file.seek(SeekFrom::Current(2))).await;
        assert_eq!(file.seek(SeekFrom::Current(1)).await.unwrap(), 5);
    });
}

#[test]
fn a_cancelled_write_lands_once_in_order_and_the_next_gets_its_own_count() {
    run(1, async || {
        let (mut file, witness) = with_pooled_writes(b"").await;
        let pool = HeldPool::new();
        pool.cancel(file.write(b"old "));
        assert_eq!(pool.holds_up(file.write(b"brand new ")).await.unwrap(), 10);

        cancel(file.write(b"a long one ")).await;
        assert_eq!(file.write(b"a").await.unwrap(), 1);
        assert_eq!(contents(&witness), b"old brand new a long one a");
    });
}

#[test]
fn a_retried_write_lands_once_however_it_is_split() {
    run(1, async || {
        let (mut file, witness) = with_pooled_writes(b"").await;
        cancel(file.write(b"abc")).await;
        let retry = [IoSlice::new(b"a"), IoSlice::new(b""), IoSlice::new(b"bcd")];
        assert_eq!(file.write_vectored(&retry).await.unwrap(), 3);
        assert_eq!(contents(&witness), b"abc");
    });
}

#[test]
fn every_record_that_was_reported_is_whole_and_in_order_however_alike_they_are() {
    const RECORDS: [&str; 3] = ["INFO a\n", "INFO b\n", "INFO a\nINFO b\n"];

    run(1, async || {
        for (cancelled, next) in RECORDS.into_iter().flat_map(|a| RECORDS.map(|b| (a, b))) {
            let (mut file, witness) = with_pooled_writes(b"").await;
            cancel(file.write_all(cancelled.as_bytes())).await;
            file.write_all(next.as_bytes()).await.unwrap();
            file.write_all(next.as_bytes()).await.unwrap();

            let log = String::from_utf8(contents(&witness)).unwrap();
            let before = log.strip_suffix(&next.repeat(2));
            assert!(before == Some("") || before == Some(cancelled), "{log:?}");
        }
    });
}

#[test]
fn a_buffered_writer_repeats_nothing_after_a_cancelled_flush() {
    run(1, async || {
        let (file, witness) = with_pooled_writes(b"").await;
        let mut log = gpm::io::BufWriter::new(file);
        log.write_all(b"same\n").await.unwrap();
        cancel(log.flush()).await;
        log.write_all(b"same\n").await.unwrap();
        log.flush().await.unwrap();
        assert_eq!(contents(&witness), b"same\nsame\n");
    });
}

#[test]
fn the_same_bytes_after_any_other_call_are_a_new_write() {
    run(1, async || {
        let (mut file, witness) = with_pooled_writes(b"").await;
        for between in 0..4 {
            cancel(file.write(b"ab")).await;
            match between {
                0 => file.flush().await.unwrap(),
                1 => file.sync_data().await.unwrap(),
                2 => assert_eq!(rest(&mut file).await, ""),
                _ => assert_eq!(file.stream_position().await.unwrap(), 14),
            }
            file.write_all(b"ab").await.unwrap();
        }
        assert_eq!(contents(&witness), b"ab".repeat(8));
    });
}

#[test]
fn no_call_overtakes_a_cancelled_write() {
    run(1, async || {
        for (is_positional, next) in (0..8).flat_map(|next| [(false, next), (true, next)]) {
            let (mut file, witness) = with_pooled_writes(b"..").await;
            let pool = HeldPool::new();
            if is_positional {
                pool.cancel(file.write_at(b"old", 0));
            } else {
                pool.cancel(file.write(b"old"));
            }
            let next = async {
                match next {
                    0 => file.flush().await.unwrap(),
                    1 => file.sync_all().await.unwrap(),
                    2 => assert_eq!(file.metadata().await.unwrap().len(), 3),
                    3 => assert_eq!(file.read_at(&mut [0; 8], 0).await.unwrap(), 3),
                    4 => assert_eq!(file.seek(SeekFrom::End(0)).await.unwrap(), 3),
                    5 => file.write_all_at(b"l", 1).await.unwrap(),
                    6 => file.set_len(3).await.unwrap(),
                    _ => drop(file.into_std().await),
                }
            };
            pool.holds_up(next).await;
            assert_eq!(contents(&witness), b"old");
        }
    });
}

#[test]
fn a_cancelled_set_len_cannot_cut_off_a_later_write() {
    run(1, async || {
        let (mut file, witness) = file_with(DIGITS);
        let pool = HeldPool::new();
        pool.cancel(file.set_len(0));
        pool.holds_up(file.write_all(b"new")).await.unwrap();
        assert_eq!(contents(&witness), b"new");
    });
}

#[test]
fn into_std_waits_for_a_cancelled_call_that_only_looks() {
    run(1, async || {
        let (file, _) = file_with(DIGITS);
        let pool = HeldPool::new();
        pool.cancel(file.metadata());
        let file = file.try_into_std().unwrap_err();
        assert_eq!(contents(&pool.holds_up(file.into_std()).await), DIGITS);
    });
}

#[test]
fn the_error_of_a_cancelled_write_goes_to_flush_and_to_no_other_call() {
    run(1, async || {
        let mut full = File::from_std(open_both_ways("/dev/full"));
        cancel(full.write(b"x")).await;
        assert_eq!(kind_of(full.flush().await), ErrorKind::StorageFull);
        full.flush().await.unwrap();

        cancel(full.write(b"x")).await;
        full.read_exact(&mut [0]).await.unwrap();
    });
}
