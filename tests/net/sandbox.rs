//! A sandbox that refuses system calls: the runtime does without them, or names them in an error.

use crate::common::*;
use gpm::io::unix::AsyncFd;
use gpm::net::unix::pipe;
use gpm::runtime::{Builder, Runtime};
use gpm::time::{sleep, timeout};
use libc::{ENOSYS, EPERM, c_long};
use std::thread;
use std::time::Instant;

#[cfg(target_arch = "x86_64")]
const EPOLL_WAIT: &[c_long] = &[libc::SYS_epoll_wait, libc::SYS_epoll_pwait];
#[cfg(not(target_arch = "x86_64"))]
const EPOLL_WAIT: &[c_long] = &[libc::SYS_epoll_pwait];

const ERRORS: [(i32, ErrorKind); 2] =
    [(EPERM, ErrorKind::PermissionDenied), (ENOSYS, ErrorKind::Unsupported)];

enum Scope {
    /// With the threads that it starts later.
    Thread,
    Process,
}

/// Makes `calls` fail with `errno`, for good. Writes to stdout and stderr are spared.
fn refuse(scope: Scope, calls: &[c_long], errno: i32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let (call_number, first_argument) = (load(0), load(16));
    let fail = step(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0);
    let mut steps = Vec::new();
    for &call in calls {
        let if_call = |skipped| step(BPF_JMP | BPF_JEQ, call as u32, skipped);
        steps.push(call_number);
        match call {
            libc::SYS_write => {
                steps.extend([if_call(3), first_argument, step(BPF_JMP | BPF_JGT, 2, 1), fail]);
            }
            _ => steps.extend([if_call(1), fail]),
        }
    }
    steps.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let flags = match scope {
        Scope::Thread => 0,
        Scope::Process => libc::SECCOMP_FILTER_FLAG_TSYNC,
    };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: `program` and its steps outlive the call, which only reads them.
    let status = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    assert_eq!(status, 0, "{}", io::Error::last_os_error());
}

/// Runs `test` on a thread of its own, since a filter cannot be removed.
fn without<R: Send>(calls: &[c_long], errno: i32, test: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| {
        let confined = scope.spawn(|| {
            refuse(Scope::Thread, calls, errno);
            test()
        });
        confined.join().unwrap_or_else(|_| panic!("it failed without the calls {calls:?}"))
    })
}

fn both_flavours() -> [Runtime; 2] {
    [Runtime::new().unwrap(), Builder::current_thread().build().unwrap()]
}

#[track_caller]
fn assert_names<T>(result: io::Result<T>, call: &str, kind: ErrorKind) {
    let error = result.err().unwrap_or_else(|| panic!("it succeeded without {call}"));
    assert!(error.to_string().contains(call), "{error} does not name {call}");
    assert_eq!(error.kind(), kind);
}

async fn use_tasks_and_timers() {
    let far = gpm::spawn(sleep(HOUR));
    for _ in 0..3 {
        let start = Instant::now();
        gpm::spawn(sleep(ms(3))).await.unwrap();
        assert!(start.elapsed() >= ms(3));
        timeout(ms(3), std::future::pending::<()>()).await.unwrap_err();
        // It ends once the runtime is idle, so its wake has to end a wait in the poller.
        gpm::task::spawn_blocking(|| thread::park_timeout(ms(5))).await.unwrap();
    }
    far.abort();
}

async fn use_sockets() {
    let (mut near, mut far) = tcp_pair().await;
    let mut byte = [0];
    gpm::try_join!(far.read_exact(&mut byte), near.write_all(b"x")).unwrap();
    drop(near);
    assert_eq!(far.read(&mut byte).await.unwrap(), 0);
    far.try_io(Interest::READABLE, || Err::<(), _>(ErrorKind::WouldBlock.into())).unwrap_err();
    assert_eq!(far.read(&mut byte).await.unwrap(), 0);

    let (path, name) = (abstract_path(), abstract_path());
    let listener = UnixListener::bind(&path).unwrap();
    let client = gpm::net::UnixSocket::new_stream().unwrap();
    client.bind(&name).unwrap();
    let _client = client.connect(&path).await.unwrap();
    let (_, peer) = listener.accept().await.unwrap();
    assert_eq!(peer.as_abstract_name(), Some(&name.as_bytes()[1..]));

    let sender = pipe::Sender::from_owned_fd(io::pipe().unwrap().1.into()).unwrap();
    sender.into_blocking_fd().unwrap();
}

#[test]
fn build_names_a_call_that_it_cannot_do_without() {
    isolated(|| {
        for (errno, kind) in ERRORS {
            for (name, calls) in [
                ("epoll_create1", &[libc::SYS_epoll_create1][..]),
                ("epoll_ctl", &[libc::SYS_epoll_ctl]),
                ("epoll_wait", EPOLL_WAIT),
                ("eventfd2", &[libc::SYS_eventfd2]),
                ("fcntl", &[libc::SYS_fcntl]),
                ("write", &[libc::SYS_write]),
            ] {
                for builder in [Builder::new, Builder::current_thread] {
                    assert_names(without(calls, errno, || builder().build()), name, kind);
                }
            }
            let built = without(&[libc::SYS_clone, libc::SYS_clone3], errno, Runtime::new);
            assert_names(built, "clone", kind);
        }
    });
}

fn works_without(calls: &'static [c_long]) {
    isolated(move || {
        for (errno, _) in ERRORS {
            for &call in calls {
                without(&[call], errno, || {
                    for runtime in both_flavours() {
                        runtime.block_on(use_tasks_and_timers());
                        runtime.block_on(use_sockets());
                    }
                });
            }
        }
    });
}

#[test]
fn it_works_without_the_calls_that_tokio_does_not_make() {
    use libc::{SYS_getpeername, SYS_ioctl, SYS_ppoll, SYS_timerfd_create, SYS_timerfd_settime};
    works_without(&[
        SYS_timerfd_create,
        SYS_timerfd_settime,
        SYS_ioctl,
        SYS_ppoll,
        SYS_getpeername,
    ]);
}

#[test]
#[cfg_attr(
    any(gpm_sanitizer = "address", gpm_sanitizer = "thread"),
    ignore = "a sanitizer makes these calls for each thread"
)]
fn it_works_without_the_calls_that_only_tune_threads() {
    use libc::{SYS_getrandom, SYS_gettid, SYS_prctl, SYS_sched_getaffinity, SYS_sched_yield};
    works_without(&[SYS_prctl, SYS_gettid, SYS_sched_getaffinity, SYS_sched_yield, SYS_getrandom]);
}

fn goes_on_once_refused(call: c_long) {
    isolated(move || {
        let runtimes = both_flavours();
        runtimes.iter().for_each(|runtime| runtime.block_on(use_tasks_and_timers()));
        refuse(Scope::Process, &[call], EPERM);
        for runtime in runtimes {
            runtime.block_on(use_tasks_and_timers());
            runtime.block_on(use_sockets());
        }
    });
}

#[test]
fn a_running_runtime_goes_on_without_its_timerfd() {
    goes_on_once_refused(libc::SYS_timerfd_settime);
}

#[test]
fn a_running_runtime_goes_on_without_its_eventfd() {
    goes_on_once_refused(libc::SYS_write);
}

#[test]
fn once_the_poll_is_refused_sockets_say_so_and_timers_go_on() {
    isolated(|| {
        let runtimes = both_flavours();
        let pairs = runtimes.each_ref().map(|runtime| runtime.block_on(tcp_pair()));
        refuse(Scope::Process, EPOLL_WAIT, EPERM);
        for (runtime, (mut stream, _peer)) in runtimes.into_iter().zip(pairs) {
            runtime.block_on(async {
                // A poll that began before the filter lasts until a timer ends it.
                let (read, ()) =
                    gpm::join!(async { stream.read(&mut [0]).await }, use_tasks_and_timers());
                assert_names(read, "epoll_wait", ErrorKind::PermissionDenied);
                assert_names(UnixStream::pair(), "epoll_wait", ErrorKind::PermissionDenied);
            });
        }
    });
}

#[test]
fn once_registering_is_refused_new_sources_say_so_and_old_ones_work() {
    isolated(|| {
        runtime(1).block_on(async {
            let (mut near, mut far) = tcp_pair().await;
            refuse(Scope::Process, &[libc::SYS_epoll_ctl], EPERM);
            let kind = ErrorKind::PermissionDenied;
            assert_names(UdpSocket::bind(ANY_PORT).await, "epoll_ctl", kind);
            assert_names(pipe::pipe(), "epoll_ctl", kind);
            assert_names(AsyncFd::new(&far), "epoll_ctl", kind);
            let mut byte = [0];
            gpm::try_join!(far.read_exact(&mut byte), near.write_all(b"x")).unwrap();
            assert_names(far.into_std(), "epoll_ctl", kind);
        });
    });
}

#[test]
fn the_error_of_an_ordinary_socket_call_is_the_systems_own() {
    isolated(|| {
        runtime(1).block_on(async {
            let listener = TcpListener::bind(ANY_PORT).await.unwrap();
            refuse(Scope::Thread, &[libc::SYS_socket, libc::SYS_accept4], EPERM);
            assert_eq!(listener.accept().await.unwrap_err().raw_os_error(), Some(EPERM));
            assert_eq!(UdpSocket::bind(ANY_PORT).await.unwrap_err().raw_os_error(), Some(EPERM));
        });
    });
}
