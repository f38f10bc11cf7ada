//! A sandbox that refuses a system call: signals and children do without it, or name it.

use crate::common::*;

const USR1: SignalKind = SignalKind::user_defined1();

/// Makes `calls` fail on this thread and on those that it starts, for good.
fn refuse(calls: &[libc::c_long]) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    assert!(is_child());
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let fail = step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0);
    let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    steps.extend(calls.iter().flat_map(|&call| [step(BPF_JMP | BPF_JEQ, call as u32, 1), fail]));
    steps.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: the filter and its steps outlive the call, which copies them.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) }, 0);
}

#[track_caller]
fn assert_names(call: &str, error: io::Error) {
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(error.to_string().contains(call), "{error}");
}

#[test]
fn listening_names_a_refused_call() {
    isolated(|| {
        refuse(&[libc::SYS_socketpair]);
        assert_names("socketpair", signal(USR1).unwrap_err());
        refuse(&[libc::SYS_rt_sigaction]);
        assert_names("sigaction", signal(USR1).unwrap_err());
        assert_names("sigaction", restore_default(USR1).unwrap_err());
    });
}

#[test]
fn signals_and_orphans_do_without_a_place_in_the_poller() {
    isolated(|| {
        let (runtime, threads) = (one_thread(), thread_count());
        runtime.block_on(async {
            let (child, hold) = held(&mut cat());
            let id = child.id().unwrap();
            refuse(&[libc::SYS_epoll_ctl, libc::SYS_pidfd_open, libc::SYS_prlimit64]);
            let mut listener = signal(USR1).unwrap();
            gpm::join!(listener.recv(), async { raise(USR1) });
            drop(child);
            drop(hold);
            assert_eq!(thread_count(), threads);
            yield_until("the orphan is reaped", || state(id).is_none()).await;
            assert!(sh("").status().await.unwrap().success());
        });
    });
}

#[test]
fn with_no_runtime_and_no_thread_ctrl_c_fails_and_a_listener_still_hears() {
    isolated(|| {
        refuse(&[libc::SYS_clone, libc::SYS_clone3]);
        futures::executor::block_on(async {
            assert_names("clone", gpm::signal::ctrl_c().await.unwrap_err());
            let mut listener = signal(USR1).unwrap();
            gpm::join!(listener.recv(), async { raise(USR1) });
        });
    });
}

#[test]
fn a_spawn_names_a_refused_call_and_keeps_the_number_of_any_other_error() {
    isolated(|| {
        one_thread().block_on(async {
            let mut failing = sh("");
            // SAFETY: the hook does nothing.
            unsafe { failing.pre_exec(|| Err(io::Error::from_raw_os_error(libc::EPERM))) };
            assert_eq!(failing.spawn().unwrap_err().raw_os_error(), Some(libc::EPERM));

            refuse(&[libc::SYS_clone, libc::SYS_clone3]);
            assert_names("clone", sh("").spawn().unwrap_err());
            refuse(&[libc::SYS_pipe2]);
            assert_names("pipe2", cat().spawn().unwrap_err());
        });
    });
}

#[test]
fn a_spawn_names_a_refused_exec() {
    isolated(|| {
        refuse(&[libc::SYS_execve]);
        assert_names("execve", sh("").spawn().unwrap_err());
    });
}

#[test]
fn a_refused_wait_or_kill_is_named_and_kill_on_drop_still_kills() {
    isolated(|| {
        one_thread().block_on(async {
            let (mut child, _hold) = held(cat().kill_on_drop(true));
            let (mut other, _hold) = held(&mut cat());
            let id = child.id().unwrap();
            refuse(&[libc::SYS_wait4]);
            assert_names("wait4", child.try_wait().unwrap_err());
            assert_names("wait4", child.wait().await.unwrap_err());
            drop(child);
            wait_until_zombie(id);
            refuse(&[libc::SYS_kill]);
            assert_names("kill", other.start_kill().unwrap_err());
        });
    });
}
