//! `AsyncFd` and its guards.

use crate::common::*;
use gpm::io::unix::AsyncFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net;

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
            use std::os::fd::AsRawFd;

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
        assert_eq!(cause.kind(), ErrorKind::PermissionDenied);
        file.write_all(b"still open").unwrap();

        let (fd, mut peer) = pair();
        let near = fd.into_inner();
        let borrowed = AsyncFd::new(&near).unwrap();
        peer.write_all(b"x").unwrap();
        borrowed.readable().await.unwrap().retain_ready();
    });
}
