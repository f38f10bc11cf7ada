//! Files while their runtime shuts down, and afterwards.

use crate::common::*;
use gpm::task::Status;

#[test]
fn calls_that_need_the_pool_fail_after_shutdown_and_work_in_the_next_runtime() {
    watched(|| {
        let folder = Folder::new();
        let first = runtime(1);
        let (mut file, _) = first.block_on(pooled_file_with(DIGITS));
        let gone = first.handle().clone();
        drop(first);
        gone.block_on(async {
            for _ in 0..2 {
                file.read(&mut [0]).await.unwrap_err();
                file.write(b"x").await.unwrap_err();
                file.seek(SeekFrom::End(0)).await.unwrap_err();
                file.set_len(0).await.unwrap_err();
                file.sync_all().await.unwrap_err();
                file.try_clone().await.unwrap_err();
                file.flush().await.unwrap();
            }
            File::create(folder.path("file")).await.unwrap_err();
            fs::read("/dev/null").await.unwrap_err();
            fs::read_dir(folder.path("")).await.unwrap_err();
        });
        assert_eq!(runtime(1).block_on(rest(&mut file)), "0123456789");
    });
}

#[test]
fn into_std_undoes_a_cancelled_read_with_no_pool() {
    run(1, async || {
        let (mut file, _) = pooled_file_with(DIGITS).await;
        cancel(file.read(&mut [0; 4])).await;
        let gone = runtime(1).handle().clone();
        assert_eq!(gone.block_on(file.into_std()).stream_position().unwrap(), 0);
    });
}

#[test]
fn a_write_that_shutdown_drops_from_the_queue_fails_and_leaves_the_file_usable() {
    run(1, async || {
        let (mut file, witness) = pooled_file_with(b"").await;
        let held = builder(1).max_blocking_threads(1).build().unwrap();
        let gate = Gate::default();
        held.spawn_blocking(sleep_at(&gate));
        gate.arrivals().wait_for(1);
        let mut write = file.write(b"lost");
        assert!(held.block_on(async { futures::poll!(&mut write) }).is_pending());
        held.shutdown_background();
        write.await.unwrap_err();
        gate.open();
        file.write_all(b"kept").await.unwrap();
        assert_eq!(contents(&witness), b"kept");
    });
}

#[test]
fn shutdown_does_not_wait_for_a_fifo_to_be_opened_or_read() {
    watched(|| {
        let (unopened, silent) = (Folder::new(), Folder::new());
        let (path, silent) = (unopened.fifo(), silent.fifo());
        let mut peer = open_both_ways(&silent);
        let mut file = File::from_std(open_both_ways(&silent));
        let runtime = runtime(1);
        let open = runtime.spawn(File::open(path.clone()));
        let read = runtime.spawn(async move { file.read(&mut [0]).await });
        wait_for_status(&open, Status::Waiting);
        wait_for_status(&read, Status::Waiting);
        settle();
        drop(runtime);
        // Lets the two threads end.
        peer.write_all(b"x").unwrap();
        drop(open_both_ways(path));
    });
}
