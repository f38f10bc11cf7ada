//! Sockets are served however busy the Ps are, and cannot keep a P to themselves.

use crate::common::*;
use crate::kinds::*;
use gpm::runtime::Runtime;
use gpm::task::{Status, yield_now};

for_kinds!(all: sockets_are_served_while_the_run_queues_are_never_empty);
for_kinds!(readable: a_loop_over_readiness_yields);

/// The event wakes the thread in the poller, which then runs the task that never yields.
fn check_a_stuck_poller_thread_is_replaced(runtime: Runtime, stick: fn(&Gate)) {
    run_on(runtime, async move || {
        let gate = Gate::default();
        let ((first, mut wake_first), (second, mut wake_second)) =
            (TcpStream::open(), TcpStream::open());
        let stuck = spawn_asleep(with(&gate, |gate| async move {
            first.next_item().await.unwrap();
            stick(&gate);
        }));
        let other = spawn_asleep(async move { second.next_item().await });

        wake_first();
        gate.arrivals().wait_for(1);
        wake_second();
        other.await.unwrap().unwrap();
        assert!(!stuck.is_finished());
        gate.open();
        stuck.await.unwrap();
    });
}

#[test]
fn sockets_work_while_the_pollers_thread_computes_on_the_only_p() {
    check_a_stuck_poller_thread_is_replaced(runtime(1), Gate::spin);
}

#[test]
fn sockets_work_while_the_pollers_thread_sleeps_on_the_only_p() {
    check_a_stuck_poller_thread_is_replaced(runtime(1), Gate::sleep);
}

#[test]
fn sockets_work_on_the_other_p_while_the_pollers_thread_computes_with_retaking_off() {
    check_a_stuck_poller_thread_is_replaced(runtime_without_retaking(2), Gate::spin);
}

fn sockets_are_served_while_the_run_queues_are_never_empty<K: Kind>() {
    run_on(runtime_without_retaking(1), async || {
        let (source, mut send) = K::open();
        let waiter = gpm::spawn(async move { source.next_item().await });
        wait_for_status(&waiter, Status::Waiting);
        let turns = Counter::default();
        spawn_each(4, &turns, |turns| async move {
            loop {
                turns.bump();
                yield_now().await;
            }
        });
        turns.wait_for(100);
        send();
        waiter.await.unwrap().unwrap();
    });
}

/// `$operation` is always ready. Only the budget lets the next task run, and the abort land.
macro_rules! assert_yields {
    ($operation:expr) => {{
        let turns = Counter::default();
        let hog = gpm::spawn(with(&turns, |turns| async move {
            loop {
                $operation;
                turns.bump();
            }
        }));
        turns.wait_for(1);
        gpm::spawn(async {}).await.unwrap();
        hog.abort();
        assert!(hog.await.unwrap_err().is_cancelled());
    }};
}

fn a_loop_over_readiness_yields<K: Readable>() {
    run_on(runtime_without_retaking(1), async || {
        let (source, mut send) = K::open();
        send();
        assert_yields!(source.read_ready().await.unwrap());
    });
}

#[test]
fn a_loop_over_the_end_of_a_stream_yields() {
    run_on(runtime_without_retaking(1), async || {
        let (mut tcp, _) = tcp_with_peer();
        assert_yields!(assert_eq!(tcp.read(&mut [0]).await.unwrap(), 0));
        let (mut unix, _) = unix_with_peer();
        assert_yields!(assert_eq!(unix.read(&mut [0]).await.unwrap(), 0));
    });
}

#[test]
fn a_loop_over_sends_that_succeed_yields() {
    run_on(runtime_without_retaking(1), async || {
        let socket = UdpSocket::bind(ANY_PORT).await.unwrap();
        let addr = socket.local_addr().unwrap();
        assert_yields!(socket.send_to(b"x", addr).await.unwrap());
    });
}

#[test]
fn a_loop_over_socket_errors_yields() {
    run_on(runtime_without_retaking(1), async || {
        let (mut stream, _peer) = tcp_with_peer();
        stream.close().await.unwrap();
        assert_yields!(stream.write(b"x").await.unwrap_err());

        let unconnected = UdpSocket::bind(ANY_PORT).await.unwrap();
        assert_yields!(unconnected.send(b"x").await.unwrap_err());

        let (unbound, nowhere) = (UnixDatagram::unbound().unwrap(), abstract_path());
        assert_yields!(unbound.send_to(b"x", &nowhere).await.unwrap_err());

        let orphan = runtime(1).block_on(async { TcpListener::open().0 });
        assert_yields!(orphan.accept().await.unwrap_err());
    });
}

#[test]
fn a_loop_over_attempts_that_fail_before_any_wait_yields() {
    run_on(runtime_without_retaking(1), async || {
        let nowhere = abstract_path();
        assert_yields!(UnixStream::connect(&nowhere).await.unwrap_err());

        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let taken = listener.local_addr().unwrap();
        assert_yields!(TcpListener::bind(taken).await.unwrap_err());

        let no_addresses: &[std::net::SocketAddr] = &[];
        assert_yields!(TcpStream::connect(no_addresses).await.unwrap_err());
    });
}

#[test]
fn a_timeout_does_not_beat_a_reply_that_came_while_the_only_thread_was_busy() {
    run_on(tasks::current_thread(), async || {
        let (mut stream, mut peer) = tasks::connection().await;
        let mut byte = [0];
        let mut read = Box::pin(gpm::time::timeout(ms(200), stream.read(&mut byte)));
        assert!(futures::poll!(&mut read).is_pending());
        std::io::Write::write_all(&mut peer, b"!").unwrap();
        std::thread::sleep(ms(250));
        assert_eq!(read.await.unwrap().unwrap(), 1);

        let mut read = Box::pin(gpm::time::timeout(ms(5), stream.read(&mut byte)));
        let first = futures::poll!(&mut read);
        std::thread::sleep(ms(10));
        assert!(first.is_ready() || read.await.is_err());
    });
}

#[test]
fn a_timeout_that_is_first_polled_late_does_not_beat_a_reply_that_came_in_time() {
    for rt in [tasks::current_thread(), runtime_without_retaking(1)] {
        run_on(rt, async || {
            let (mut stream, mut peer) = tasks::connection().await;
            let task = gpm::spawn(async move {
                let mut byte = [0];
                for _ in 0..200 {
                    assert!(futures::poll!(Box::pin(stream.read(&mut byte))).is_pending());
                    std::io::Write::write_all(&mut peer, b"!").unwrap();
                    wait_until_readable(&stream);
                    let read = gpm::time::timeout(ms(1) / 50, stream.read(&mut byte));
                    compute_for(ms(1) / 25);
                    assert_eq!(read.await.unwrap().unwrap(), 1);
                }
            });
            task.await.unwrap();
        });
    }
}

#[test]
fn a_timeout_does_not_beat_a_reply_that_came_while_the_only_p_was_busy() {
    run_on(runtime_without_retaking(1), async || {
        let (mut stream, mut peer) = tasks::connection().await;
        let task = gpm::spawn(async move {
            for _ in 0..200 {
                let (mut byte, start) = ([0], std::time::Instant::now());
                let copy = std::os::fd::AsFd::as_fd(&stream).try_clone_to_owned().unwrap();
                let mut read = Box::pin(gpm::time::timeout(ms(1) / 4, stream.read(&mut byte)));
                if futures::poll!(&mut read).is_ready() {
                    continue;
                }
                std::io::Write::write_all(&mut peer, b"!").unwrap();
                wait_until_readable(&copy);
                let was_in_time = start.elapsed() < ms(1) / 4;
                compute_for(ms(1) / 4);
                if read.await.is_err() {
                    assert!(!was_in_time);
                    stream.read_exact(&mut byte).await.unwrap();
                }
            }
        });
        task.await.unwrap();
    });
}

/// Asks the kernel, so that the runtime learns nothing.
fn wait_until_readable(socket: &impl std::os::fd::AsFd) {
    let flags = rustix::net::RecvFlags::PEEK;
    while rustix::net::recv(socket, &mut [0], flags).is_err() {
        std::thread::yield_now();
    }
}
