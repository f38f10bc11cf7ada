//! Sockets while their runtime shuts down, and afterwards.

use crate::common::*;
use crate::kinds::*;
use futures::executor::block_on;
use std::sync::mpsc;
use std::time::Instant;
use tokio_test::{assert_pending, assert_ready_err, task};

for_kinds!(all: a_source_fails_once_its_runtime_has_shut_down);

/// Shuts down a runtime whose blocking job waits on a socket. `peer` gets the other end.
fn outcome_of_a_waiting_job<T: Send + 'static>(peer: impl FnOnce(Peer) -> T) -> io::Result<()> {
    let runtime = runtime(1);
    let (stream, other_end) = runtime.block_on(async { TcpStream::open() });
    let (report, outcome) = mpsc::channel();
    let started = Counter::default();
    runtime.spawn_blocking(with(&started, |started| {
        move || {
            started.bump();
            report.send(block_on(stream.next_item())).unwrap();
        }
    }));
    runtime.spawn(hold(peer(other_end)));
    started.wait_for(1);
    drop(runtime);
    outcome.try_recv().expect("shutdown waits for the job")
}

#[test]
fn a_blocking_job_gets_what_arrives_during_the_grace() {
    watched(|| outcome_of_a_waiting_job(on_drop).unwrap());
}

#[test]
fn a_blocking_job_that_outwaits_the_grace_gets_an_error() {
    watched(|| {
        let (start, mut silent_peer) = (Instant::now(), None);
        let error = outcome_of_a_waiting_job(|peer| silent_peer = Some(peer)).unwrap_err();
        assert!(error.to_string().contains("shut down"), "{error}");
        assert!(start.elapsed() >= ms(1000));
    });
}

fn a_source_fails_once_its_runtime_has_shut_down<K: Kind>() {
    watched(|| {
        let runtime = runtime(1);
        let (source, _peer) = runtime.block_on(async { K::open() });
        let mut waiting = task::spawn(source.next_item());
        assert_pending!(waiting.poll());
        drop(runtime);
        assert!(waiting.is_woken());
        assert_ready_err!(waiting.poll());
        block_on(source.next_item()).unwrap_err();
    });
}

#[test]
fn writes_fail_after_shutdown_and_the_socket_can_move_to_another_runtime() {
    watched(|| {
        let (mut stream, mut peer) = runtime(1).block_on(async { tcp_with_peer() });
        assert_eq!(kind_of(block_on(stream.write(b"x"))), ErrorKind::Other);

        let std = stream.into_std().unwrap();
        runtime(1).block_on(async { TcpStream::from_std(std)?.write_all(b"y").await }).unwrap();
        assert_eq!(io::read_to_string(&mut peer).unwrap(), "y");
    });
}

#[test]
fn a_try_after_shutdown_fails_only_if_it_would_block() {
    watched(|| {
        let (stream, mut peer) = runtime(1).block_on(async { tcp_with_peer() });
        assert_eq!(kind_of(stream.try_read(&mut [0])), ErrorKind::Other);
        assert_eq!(stream.try_write(b"bye").unwrap(), 3);
        drop(stream);
        assert_eq!(io::read_to_string(&mut peer).unwrap(), "bye");
    });
}

#[test]
fn nothing_can_be_opened_or_looked_up_in_a_runtime_that_has_shut_down() {
    watched(|| {
        let handle = runtime(1).handle().clone();
        handle.block_on(async {
            TcpListener::bind(ANY_PORT).await.unwrap_err();
            UdpSocket::bind(ANY_PORT).await.unwrap_err();
            UnixStream::pair().unwrap_err();
            gpm::net::unix::pipe::pipe().unwrap_err();
            assert!(gpm::net::lookup_host("localhost:0").await.is_err());
        });
    });
}

macro_rules! accepting {
    ($($name:ident: $listener:ident),+) => {$(mod $name {
        use super::*;

        #[test]
        fn a_stream_belongs_to_the_runtime_that_accepted_it() {
            watched(|| {
                let (old, new) = (runtime(1), runtime(1));
                let (listener, mut connect) = old.block_on(async { $listener::open() });
                (0..2).for_each(|_| connect());
                let (first, _) = new.block_on(listener.accept()).unwrap();
                let (second, _) = new.block_on(poll_fn(|cx| listener.poll_accept(cx))).unwrap();
                drop(old);
                let mut streams = [first, second];
                for stream in &mut streams {
                    assert_eq!(block_on(stream.read(&mut [0])).unwrap(), 0);
                }
                drop(new);
                block_on(streams[0].readable()).unwrap_err();
            });
        }

        #[test]
        fn a_runtime_that_has_shut_down_leaves_the_connection_queued() {
            watched(|| {
                let (home, gone) = (runtime(1), runtime(1).handle().clone());
                let (listener, mut connect) = home.block_on(async { $listener::open() });
                connect();
                let error = gone.block_on(listener.accept()).unwrap_err();
                assert!(gpm::runtime::is_rt_shutdown_err(&error), "{error}");
                home.block_on(listener.accept()).unwrap();
            });
        }

        #[test]
        fn a_stream_accepted_outside_any_runtime_belongs_to_its_listeners() {
            watched(|| {
                let home = runtime(1);
                let (listener, mut connect) = home.block_on(async { $listener::open() });
                connect();
                let (mut stream, _) = block_on(listener.accept()).unwrap();
                assert_eq!(block_on(stream.read(&mut [0])).unwrap(), 0);
                drop(home);
                block_on(stream.readable()).unwrap_err();
            });
        }
    })+};
}

accepting!(tcp_accept: TcpListener, unix_accept: UnixListener);

#[test]
fn sockets_work_outside_any_runtime() {
    isolated(|| {
        block_on(async {
            let (mut near, mut far) = tcp_pair().await;
            near.write_all(b"x").await.unwrap();
            assert_eq!(far.read(&mut [0]).await.unwrap(), 1);
        });
    });
}
