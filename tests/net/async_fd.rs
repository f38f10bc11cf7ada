//! `AsyncFd` and its guards.

use crate::common::*;
use gpm::io::unix::AsyncFd;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net;
use std::sync::Arc;

fn pair() -> (AsyncFd<net::UnixStream>, net::UnixStream) {
    let (near, far) = net::UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    (AsyncFd::new(near).unwrap(), far)
}

#[test]
fn readiness_lasts_until_the_part_named_is_cleared() {
    run(1, async || {
        let (fd, mut peer) = pair();
        peer.write_all(b"x").unwrap();
        fd.readable().await.unwrap().retain_ready();
        flush_events();

        let mut guard = fd.ready(Interest::READABLE | Interest::WRITABLE).await.unwrap();
        assert_eq!(guard.ready(), Ready::READABLE | Ready::WRITABLE);
        guard.clear_ready_matching(Ready::READABLE);
        assert_eq!(guard.ready(), Ready::WRITABLE);
        assert!(fd.readable().now_or_never().is_none());
        poll_fn(|cx| fd.poll_write_ready(cx)).await.unwrap().clear_ready();
        assert!(fd.writable().now_or_never().is_none());
    });
}

#[test]
fn the_mutable_forms_lend_the_value() {
    run(1, async || {
        let (mut fd, mut peer) = pair();
        fd.async_io_mut(Interest::WRITABLE, |near| near.write(b"a")).await.unwrap();
        fd.try_io_mut(Interest::WRITABLE, |near| near.write(b"b")).unwrap();
        fd.writable_mut().await.unwrap().get_inner_mut().write_all(b"c").unwrap();

        peer.write_all(b"x").unwrap();
        let mut guard = fd.readable_mut().await.unwrap();
        assert_eq!(guard.try_io(|fd| fd.get_mut().read(&mut [0])).unwrap().unwrap(), 1);
        guard.try_io(|fd| fd.get_mut().read(&mut [0])).unwrap_err();
        drop(fd);
        assert_eq!(io::read_to_string(peer).unwrap(), "abc");
    });
}

#[test]
fn clearing_keeps_a_hang_up_that_still_holds() {
    run(1, async || {
        let (fd, peer) = pair();
        drop(peer);
        for _ in 0..3 {
            let mut guard = fd.readable().await.unwrap();
            assert!(guard.ready().is_read_closed());
            guard.clear_ready();
        }
    });
}

#[test]
fn clearing_forgets_a_hang_up_that_has_passed() {
    run(1, async || {
        let path = crate::pipe::fifo();
        let open = |write: bool| {
            let mut options = std::fs::File::options();
            options.read(!write).write(write).custom_flags(libc::O_NONBLOCK).open(&path.0).unwrap()
        };
        let fd = AsyncFd::with_interest(open(false), Interest::READABLE).unwrap();
        drop(open(true));
        assert!(fd.readable().await.unwrap().ready().is_read_closed());

        let mut writer = open(true);
        let reader = spawn_asleep(async move {
            loop {
                let mut guard = fd.readable().await?;
                if let Ok(result) = guard.try_io(|fd| fd.get_ref().read(&mut [0])) {
                    return result;
                }
            }
        });
        writer.write_all(b"x").unwrap();
        assert_eq!(reader.await.unwrap().unwrap(), 1);
    });
}

#[test]
fn closing_the_value_does_no_harm_to_the_next_owner_of_its_number() {
    isolated(|| {
        runtime(1).block_on(async {
            let (spare, _) = net::UnixStream::pair().unwrap();
            let (mut fd, _peer) = pair();
            let number = fd.as_raw_fd();
            *fd.get_mut() = spare;
            let (mut next_owner, mut peer) = unix_with_peer();
            assert_eq!(next_owner.as_raw_fd(), number);
            drop(fd);

            let reader = spawn_asleep(async move { next_owner.read(&mut [0]).await });
            peer.write_all(b"x").unwrap();
            assert_eq!(reader.await.unwrap().unwrap(), 1);
        });
    });
}

#[test]
fn a_value_comes_back_whether_or_not_it_could_be_registered() {
    run(1, async || {
        let path = temp_path();
        let file = std::fs::File::create(&path.0).unwrap();
        let (mut file, cause) = AsyncFd::try_new(file).unwrap_err().into_parts();
        assert_eq!(cause.raw_os_error(), Some(libc::EPERM));
        file.write_all(b"still open").unwrap();

        let (fd, mut peer) = pair();
        let near = fd.into_inner();
        let borrowed = AsyncFd::new(&near).unwrap();
        peer.write_all(b"x").unwrap();
        borrowed.readable().await.unwrap().retain_ready();
    });
}

fn fd_info(number: impl std::fmt::Display) -> String {
    std::fs::read_to_string(format!("/proc/self/fdinfo/{number}")).unwrap_or_default()
}

fn open_descriptors() -> Vec<String> {
    let entries = std::fs::read_dir("/proc/self/fd").unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn is_in_a_poller(fd: &impl AsRawFd) -> bool {
    let line = format!("tfd: {:8} ", fd.as_raw_fd());
    open_descriptors().iter().any(|number| fd_info(number).contains(&line))
}

#[test]
fn it_takes_no_descriptor_and_releases_no_lock() {
    isolated(|| {
        // sysmon opens files when it asks about a thread.
        runtime_without_retaking(1).block_on(async {
            let path = crate::pipe::fifo();
            let fifo = std::fs::File::options().read(true).write(true).open(&path.0).unwrap();
            let regular = tempfile::tempfile().unwrap();
            for file in [&fifo, &regular] {
                rustix::fs::fcntl_lock(file, rustix::fs::FlockOperation::LockExclusive).unwrap();
            }
            let before = open_descriptors();
            AsyncFd::new(&regular).unwrap_err();
            let (first, second) = (AsyncFd::new(&fifo).unwrap(), AsyncFd::new(&fifo).unwrap());
            assert_eq!(open_descriptors(), before);
            drop(first);
            assert!(is_in_a_poller(&fifo));
            second.into_inner();
            assert!(!is_in_a_poller(&fifo));
            for file in [&fifo, &regular] {
                assert!(fd_info(file.as_raw_fd()).contains("POSIX"), "the lock is gone");
            }
        });
    });
}

#[test]
fn two_on_one_descriptor_each_have_their_own_readiness_and_either_may_go_first() {
    run(1, async || {
        for first_to_go in 0..2 {
            let (near, mut peer) = net::UnixStream::pair().unwrap();
            let writer = AsyncFd::with_interest(&near, Interest::WRITABLE).unwrap();
            writer.writable().await.unwrap().retain_ready();
            let mut both = vec![writer, AsyncFd::new(&near).unwrap()];
            both[1].writable().await.unwrap().clear_ready();
            both[0].writable().await.unwrap().retain_ready();

            both.remove(first_to_go);
            both.push(AsyncFd::with_interest(&near, Interest::READABLE).unwrap());
            peer.write_all(b"x").unwrap();
            both[1].readable().await.unwrap().retain_ready();
            drop((both.pop(), peer));
            while !both[0].writable().await.unwrap().ready().is_write_closed() {
                gpm::task::yield_now().await;
            }
        }
    });
}

#[test]
fn threads_that_share_a_descriptor_come_and_go_without_losing_events() {
    run(2, async || {
        let (near, _peer) = net::UnixStream::pair().unwrap();
        let tasks = spawn_each(4, &Arc::new(near), |near| async move {
            for _ in 0..workload(1000) {
                AsyncFd::new(&near).unwrap().writable().await.unwrap().retain_ready();
            }
        });
        futures::future::try_join_all(tasks).await.unwrap();
    });
}

#[test]
fn a_socket_works_while_it_is_watched_and_afterwards() {
    run(2, async || {
        let (stream, mut peer) = unix_with_peer();
        let watcher = AsyncFd::with_interest(&stream, Interest::READABLE).unwrap();
        peer.write_all(b"x").unwrap();
        watcher.readable().await.unwrap().clear_ready();
        stream.readable().await.unwrap();
        assert_eq!(stream.try_read(&mut [0]).unwrap(), 1);
        drop(watcher);

        let reader = spawn_asleep(async move { { stream }.read(&mut [0]).await });
        peer.write_all(b"y").unwrap();
        assert_eq!(reader.await.unwrap().unwrap(), 1);
    });
}

/// A value whose descriptor can be closed or exchanged for any other.
struct Slot(Option<Arc<dyn AsFd>>);

impl AsFd for Slot {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().expect("it is closed").as_fd()
    }
}

#[test]
fn a_value_that_is_closed_or_borrows_the_next_owner_leaves_it_registered() {
    isolated(|| {
        runtime_without_retaking(1).block_on(async {
            for borrows in [false, true] {
                let (near, _peer) = net::UnixStream::pair().unwrap();
                let mut fd = AsyncFd::new(Slot(Some(Arc::new(near)))).unwrap();
                let number = fd.as_raw_fd();
                fd.get_mut().0 = None;
                let (next_owner, mut peer) = unix_with_peer();
                let next_owner = Arc::new(next_owner);
                assert_eq!(next_owner.as_raw_fd(), number);
                fd.get_mut().0 = borrows.then(|| next_owner.clone() as _);
                drop(fd);

                peer.write_all(b"x").unwrap();
                next_owner.readable().await.unwrap();
            }
        });
    });
}

#[test]
fn a_value_that_was_swapped_out_can_be_registered_again() {
    run(1, async || {
        let (mut fd, mut peer) = pair();
        let first = std::mem::replace(fd.get_mut(), net::UnixStream::pair().unwrap().0);
        peer.write_all(b"x").unwrap();
        fd.readable().await.unwrap().retain_ready();
        drop(fd);
        UnixStream::from_std(first).unwrap().readable().await.unwrap();
    });
}
