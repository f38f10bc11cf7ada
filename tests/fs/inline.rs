//! Which calls skip the pool. Tests that need them pass trivially on a file system that has none.

use crate::common::*;
use rustix::fs::{Advice, OFlags, fcntl_getfl};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

/// A cached file on a mount that gpm has seen, if that is of a kind that it reads inline.
async fn quick_file(folder: &Folder, contents: &[u8]) -> Option<PathBuf> {
    let path = folder.file("file", contents);
    fs::read(&path).await.unwrap();
    let kind = rustix::fs::statfs(&path).unwrap().f_type;
    [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC].map(|m| m as _).contains(&kind).then_some(path)
}

/// The kernel may decline at any time, as when a mount changes during the walk.
#[track_caller]
fn inline<F: Future>(pool: &HeldPool, call: impl Fn() -> F) -> F::Output {
    (0..100).find_map(|_| pool.attempt(call())).expect("it always went to the pool")
}

#[test]
fn a_cached_file_is_opened_and_read_without_the_pool() {
    run(1, async || {
        let folder = Folder::new();
        let Some(path) = quick_file(&folder, DIGITS).await else { return };
        let pool = HeldPool::new();
        assert_eq!(inline(&pool, || fs::read(&path)).unwrap(), DIGITS);
        assert_eq!(inline(&pool, || fs::read_to_string(&path)).unwrap(), "0123456789");
        let mut file = inline(&pool, || File::open(&path)).unwrap();
        assert!(!fcntl_getfl(&file).unwrap().contains(OFlags::NONBLOCK));
        assert!(rustix::io::fcntl_getfd(&file).unwrap().contains(rustix::io::FdFlags::CLOEXEC));
        assert_eq!(pool.attempt(file.read_at(&mut [0; 8], 5)).unwrap().unwrap(), 5);
        assert_eq!(pool.attempt(read_uninit(&mut file, 4)).unwrap().unwrap(), b"0123");
        assert_eq!(pool.attempt(rest(&mut file)).unwrap(), "456789");
    });
}

#[test]
fn calls_go_inline_again_once_a_cancelled_one_is_cleared_up() {
    run(1, async || {
        let folder = Folder::new();
        let Some(path) = quick_file(&folder, DIGITS).await else { return };
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_DSYNC);
        let mut file = options.open(path).await.unwrap();
        cancel(file.seek(SeekFrom::End(0))).await;
        file.write_all(b"ab").await.unwrap();
        file.flush().await.unwrap();
        assert_eq!(HeldPool::new().attempt(read_uninit(&mut file, 2)).unwrap().unwrap(), b"23");

        cancel(file.seek(SeekFrom::End(0))).await;
        file.set_len(8).await.unwrap();
        assert_eq!(HeldPool::new().attempt(rest(&mut file)).unwrap(), "4567");
    });
}

#[test]
fn devices_other_mounts_and_direct_reads_go_to_the_pool() {
    run(1, async || {
        let folder = Folder::new();
        let path = folder.file("file", &pattern(4096));
        let pool = HeldPool::new();
        for path in ["/dev/null", "/proc/self/status"] {
            fs::read(path).await.unwrap();
            pool.cancel(File::open(path));
            pool.cancel(fs::read(path));
        }
        if let Ok(direct) = File::options().read(true).custom_flags(libc::O_DIRECT).open(path).await
        {
            #[repr(align(4096))]
            struct Aligned([u8; 4096]);
            pool.cancel(direct.read_at(&mut Aligned([0; 4096]).0, 0));
        }
    });
}

#[test]
fn a_local_file_is_written_and_sought_without_the_pool() {
    run(1, async || {
        let folder = Folder::new();
        let Some(path) = quick_file(&folder, b"").await else { return };
        let on_disk = File::options().read(true).append(true).open(path).await.unwrap();
        for mut file in [on_disk, tempfile::tempfile_in("/dev/shm").unwrap().into()] {
            let pool = HeldPool::new();
            pool.attempt(file.write_all(DIGITS)).unwrap().unwrap();
            pool.attempt(file.write_all_at(b"ab", 10)).unwrap().unwrap();
            assert_eq!(pool.attempt(file.seek(SeekFrom::End(0))).unwrap().unwrap(), 12);
            assert_eq!(contents(&file.try_into_std().unwrap()), b"0123456789ab");
        }
    });
}

#[test]
fn a_lease_does_not_freeze_a_timeout_around_open() {
    isolated(|| {
        runtime_without_retaking(1).block_on(async {
            let folder = Folder::new();
            let Some(path) = quick_file(&folder, DIGITS).await else { return };
            let holder = open_both_ways(&path);
            // SAFETY: neither call takes a pointer, and the process is this test's own.
            let leased = unsafe {
                libc::signal(libc::SIGIO, libc::SIG_IGN);
                libc::fcntl(holder.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK)
            };
            if leased == 0 {
                let mut read = std::pin::pin!(fs::read(&path));
                timeout(ms(10), &mut read).await.unwrap_err();
                drop(holder);
                assert_eq!(read.await.unwrap(), DIGITS);
            }
        });
    });
}

#[test]
fn a_file_that_is_only_partly_cached_is_read_in_full_by_one_call() {
    run(1, async || {
        let (folder, bytes) = (Folder::new(), pattern(2040 << 10));
        let path = folder.file("file", &bytes);
        let std = open_both_ways(&path);
        std.sync_all().unwrap();
        for cached in [0, 512 << 10] {
            let evict = || rustix::fs::fadvise(&std, cached, None, Advice::DontNeed).unwrap();
            let mut file = File::open(&path).await.unwrap();
            evict();
            assert!(fs::read(&path).await.unwrap() == bytes);
            evict();
            assert!(read_uninit(&mut file, bytes.len() + 1).await.unwrap() == bytes);
            let mut read = vec![0; bytes.len() + 1];
            evict();
            let count = file.read_at(&mut read, 0).await.unwrap();
            assert!(read[..count] == bytes);
        }
    });
}

#[test]
fn a_loop_of_inline_calls_yields_to_its_timeout_even_if_they_fail() {
    run(1, async || {
        let folder = Folder::new();
        let path = folder.file("file", DIGITS);
        let mut file = File::open(&path).await.unwrap();
        let mut null = File::options().write(true).open("/dev/null").await.unwrap();
        for call in 0..8 {
            let for_ever = async {
                loop {
                    match call {
                        0 => drop(fs::read(&path).await),
                        1 => drop(fs::read_to_string(&path).await),
                        2 => drop(File::open(&path).await),
                        3 => drop(file.read(&mut [0]).await),
                        4 => drop(file.read_at(&mut [0], 0).await),
                        5 => drop(null.write(b"x").await),
                        6 => drop(null.write_at(b"x", 0).await),
                        _ => drop(null.read(&mut [0]).await),
                    }
                }
            };
            timeout(ms(2), for_ever).await.unwrap_err();
        }
    });
}

#[test]
fn large_reads_spend_the_budget_sooner() {
    run(1, async || {
        let mut zeros = File::open("/dev/zero").await.unwrap();
        let (mut buf, mut total) = (vec![0; 1 << 20], 0);
        while let Some(count) = zeros.read(&mut buf).now_or_never() {
            total += count.unwrap();
            assert!(total <= 8 << 20, "one poll has copied {total} bytes");
        }
    });
}

#[test]
fn a_sandbox_that_refuses_the_shortcuts_only_sends_calls_to_the_pool() {
    use libc::{
        SYS_fstatfs, SYS_ioctl, SYS_openat2, SYS_preadv2, SYS_pwritev2, SYS_statx, SYS_uname,
    };

    isolated(|| {
        let folder = std::sync::Arc::new(Folder::new());
        // The first is asked only once in a process.
        for call in
            [SYS_uname, SYS_statx, SYS_fstatfs, SYS_openat2, SYS_preadv2, SYS_pwritev2, SYS_ioctl]
        {
            watched(with(&folder, |folder| {
                move || {
                    refuse(call, None, libc::EPERM);
                    on_both_flavours(async move || {
                        let mut file = File::create(folder.path("file")).await.unwrap();
                        file.write_all(DIGITS).await.unwrap();
                        file.flush().await.unwrap();
                        assert_eq!(fs::read(folder.path("file")).await.unwrap(), DIGITS);

                        let (reader, writer) = io::pipe().unwrap();
                        let [mut reader, mut writer] =
                            [OwnedFd::from(reader), writer.into()].map(File::from);
                        writer.write_all(&pattern(9000)).await.unwrap();
                        assert_eq!(read_uninit(&mut reader, 1).await.unwrap(), [0]);
                    });
                }
            }));
        }
    });
}
