//! Listeners under pressure.

use crate::common::*;
use crate::kinds::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

for_kinds!([tcp: TcpListener, unix: UnixListener]:
    accept_reports_the_descriptor_limit_and_then_recovers,
    a_burst_beyond_128_connections_waits_in_the_backlog,
    shutting_down_a_listener_fails_its_accepts,
);

fn accept_reports_the_descriptor_limit_and_then_recovers<K: Kind>() {
    isolated(|| {
        runtime(1).block_on(async {
            let (listener, mut connect) = K::open();
            connect();
            flush_events();

            let usual = getrlimit(Resource::Nofile);
            setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
            let results = [listener.next_item().await, listener.next_item().await];
            setrlimit(Resource::Nofile, usual).unwrap();
            for result in results {
                assert_eq!(result.unwrap_err().raw_os_error(), Some(libc::EMFILE));
            }
            // No new event announces the connection that is still queued.
            listener.next_item().await.unwrap();
        });
    });
}

fn a_burst_beyond_128_connections_waits_in_the_backlog<K: Kind>() {
    run(1, async || {
        let limit = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
        let burst = limit.trim().parse::<usize>().unwrap().min(300);
        let (listener, mut connect) = K::open();
        (0..burst).for_each(|_| connect());
        for _ in 0..burst {
            listener.next_item().await.unwrap();
        }
    });
}

fn shutting_down_a_listener_fails_its_accepts<K: Kind>() {
    run(1, async || {
        let listener = std::sync::Arc::new(K::open().0);
        let acceptor =
            spawn_asleep(with(&listener, |listener| async move { listener.next_item().await }));
        SockRef::from(&*listener).shutdown(std::net::Shutdown::Both).unwrap();
        assert_eq!(kind_of(acceptor.await.unwrap()), ErrorKind::InvalidInput);
    });
}

#[test]
fn an_accepted_stream_reads_what_is_queued_without_an_event() {
    watched(|| {
        // Nothing polls for events while this runtime's one future runs.
        let runtime = gpm::runtime::Builder::current_thread().build().unwrap();
        runtime.block_on(async {
            let listener = TcpListener::bind(ANY_PORT).await.unwrap();
            let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            io::Write::write_all(&mut client, b"x").unwrap();
            let (stream, _) = listener.accept().await.unwrap();
            while SockRef::from(&stream).peek(&mut [std::mem::MaybeUninit::uninit()]).is_err() {
                std::thread::yield_now();
            }
            assert_eq!(stream.try_read(&mut [0]).unwrap(), 1);
        });
    });
}
