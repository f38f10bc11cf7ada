//! What the hot paths must not cost, and what the types promise to the compiler.

use crate::common::*;
use gpm::io::unix::{AsyncFd, AsyncFdReadyGuard};
use gpm::net::{tcp, unix};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

macro_rules! assert_shareable {
    ($($type:ty),+) => {
        $(assert_impl_all!($type: Send, Sync, Unpin, std::fmt::Debug);)+
    };
}

assert_shareable!(TcpListener, TcpSocket, TcpStream, tcp::ReadHalf<'_>, tcp::OwnedWriteHalf);
assert_shareable!(UdpSocket, UnixDatagram, UnixListener, UnixStream, unix::pipe::Sender);
assert_shareable!(AsyncFd<std::fs::File>, AsyncFdReadyGuard<'_, std::fs::File>);
assert_shareable!(gpm::io::Stdin, gpm::io::Stdout, gpm::io::Stderr);
assert_impl_all!(TcpStream: std::panic::UnwindSafe, std::panic::RefUnwindSafe);
assert_not_impl_any!(AsyncFd<std::rc::Rc<std::fs::File>>: Send, Sync);
assert_not_impl_any!(AsyncFdReadyGuard<'_, std::cell::RefCell<std::fs::File>>: Send, Sync);

fn _is_covariant_and_needs_no_bound<'short, T>(fd: AsyncFd<&'static T>) -> AsyncFd<&'short T> {
    fd
}

#[test]
fn round_trips_allocate_nothing() {
    const ROUNDS: usize = 1000;

    isolated(|| {
        let trips = async {
            let (mut near, mut far) = tcp_pair().await;
            let udp = UdpSocket::bind(ANY_PORT).await.unwrap();
            let addr = udp.local_addr().unwrap().to_string();
            let region = Region::new(ALLOCATOR);
            for _ in 0..ROUNDS {
                let mut buf = [0; 8];
                gpm::try_join!(far.read(&mut buf), near.write(b"x")).unwrap();
                gpm::try_join!(udp.recv_from(&mut buf), udp.send_to(b"x", &addr)).unwrap();
            }
            region.change().allocations
        };
        // sysmon allocates when it asks about a thread that the OS has kept waiting.
        let runtime = runtime_without_retaking(1);
        let allocations = runtime.block_on(runtime.spawn(trips)).unwrap();
        // Lists grow once, and other threads are counted too.
        assert!(allocations < ROUNDS / 10, "{allocations} allocations");
    });
}
