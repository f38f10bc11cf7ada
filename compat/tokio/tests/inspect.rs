//! Under the facade, a dump shows the user's lines and not the facade's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gpm::inspect::Wait;
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::{Barrier, Mutex, Notify, mpsc, oneshot};
use tokio::time::{interval_at, sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

fn once_waiting(id: gpm::task::Id) -> gpm::inspect::TaskInfo {
    let start = Instant::now();
    loop {
        let dump = gpm::runtime::Handle::current().dump();
        match dump.tasks().iter().find(|task| task.id() == id && task.waits_for().is_some()) {
            Some(task) => return task.clone(),
            None => assert!(start.elapsed() < Duration::from_secs(20), "it never waits"),
        }
        std::thread::yield_now();
    }
}

/// Spawns a task that awaits the future, and expects both to be at this line.
macro_rules! assert_waits {
    ($wait:ident, $future:expr) => {{
        let task = once_waiting(tokio::spawn(async move { _ = $future.await }).id());
        assert_eq!(task.waits_for(), Some(Wait::$wait));
        for site in [task.spawn_site(), task.wait_site().expect("it has a line")] {
            assert_eq!((site.file(), site.line()), (file!(), line!()));
        }
    }};
}

#[test]
fn spawn_sites_and_waits_are_the_users() {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert_waits!(Sleep, sleep(HOUR));
        assert_waits!(Sleep, timeout(HOUR, std::future::pending::<()>()));
        assert_waits!(Sleep, interval_at((Instant::now() + HOUR).into(), HOUR).tick());

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        assert_waits!(SocketRead, listener.accept());
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        assert_waits!(SocketRead, socket.recv_from(&mut [0]));

        let (_sender, mut empty) = mpsc::channel::<()>(1);
        assert_waits!(ChannelReceive, empty.recv());
        let (full, _receiver) = mpsc::channel(1);
        full.try_send(()).unwrap();
        assert_waits!(ChannelSend, full.send(()));
        let (_sender, once) = oneshot::channel::<()>();
        assert_eq!(once_waiting(tokio::spawn(once).id()).waits_for(), Some(Wait::ChannelReceive));

        static LOCK: Mutex<()> = Mutex::const_new(());
        let _held = LOCK.lock().await;
        assert_waits!(Lock, LOCK.lock());
        assert_waits!(Notify, Notify::new().notified());
        assert_waits!(Notify, Arc::new(Notify::new()).notified_owned());
        assert_waits!(Barrier, Barrier::new(2).wait());
    });
}
