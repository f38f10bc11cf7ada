//! The thread that forks: it is the caller's, and it does not retire before its children end.

use crate::common::*;
use gpm::runtime::Runtime;
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, gettid, sched_getcpu, sched_setaffinity};
use std::sync::{Arc, Barrier};
use std::{fs, mem, thread};

fn cat_that_dies_with_its_parent() -> Child {
    let mut command = cat();
    // SAFETY: the hook makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    command.spawn().unwrap()
}

/// Such a child, and the folder in `/proc` of the thread that asked for it.
fn child_and_caller() -> (Child, String) {
    (cat_that_dies_with_its_parent(), format!("/proc/self/task/{}", gettid().as_raw_nonzero()))
}

/// Drops the child, which must live on while its thread is idle, and lets the thread go by ending.
async fn assert_keeps_its_thread((mut child, caller): (Child, String)) {
    settle();
    assert_echoes(&mut child).await;
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    drop(child);
    settle();
    stdin.write_all(b"x").await.unwrap();
    stdout.read_exact(&mut [0]).await.unwrap();
    assert!(fs::exists(&caller).unwrap());
}

#[test]
fn a_pool_thread_retires_only_after_its_child() {
    run_on(builder(1).thread_keep_alive(ms(1)).build().unwrap(), async || {
        let (child, caller) = gpm::task::spawn_blocking(child_and_caller).await.unwrap();
        assert_keeps_its_thread((child, caller.clone())).await;
        wait_until("the thread has ended", || !fs::exists(&caller).unwrap());
    });
}

/// Starts a child on each of `MS` Ms at once, has `shrink` leave one P, and sees the Ms retire.
fn assert_ms_retire_only_after_their_children(runtime: Runtime, shrink: fn()) {
    const MS: usize = 4;

    run_on(runtime, async move || {
        let barrier = Arc::new(Barrier::new(MS));
        let start = async |barrier: Arc<Barrier>| {
            barrier.wait();
            child_and_caller()
        };
        let tasks = (0..MS).map(|_| gpm::spawn(with(&barrier, start)));
        let started = futures::future::try_join_all(tasks).await.unwrap();
        let callers: Vec<_> = started.iter().map(|(_, caller)| caller.clone()).collect();
        settle();
        shrink();
        for started in started {
            assert_keeps_its_thread(started).await;
        }
        let left = || callers.iter().filter(|caller| fs::exists(caller).unwrap()).count();
        wait_until("the spare Ms have ended", || left() <= 1);
    });
}

#[test]
fn a_spare_m_retires_only_after_its_child() {
    let runtime = builder(1).thread_keep_alive(ms(1)).build().unwrap();
    assert_ms_retire_only_after_their_children(runtime, || {});
}

#[test]
fn an_m_that_set_procs_leaves_over_retires_only_after_its_child() {
    let shrink = || _ = gpm::runtime::Handle::current().set_procs(1).unwrap();
    let runtime = builder(4).thread_keep_alive(ms(1)).max_retaken_threads(0).build().unwrap();
    assert_ms_retire_only_after_their_children(runtime, shrink);
}

#[test]
fn shutdown_does_not_wait_for_children_and_ends_their_threads() {
    run(1, async || {
        let (pipes, brief) = (gpm::runtime::Handle::current(), runtime(1));
        let start = move || {
            let _entered = pipes.enter();
            held_by_its_thread()
        };
        let on_pool = brief.spawn_blocking(start.clone()).await.unwrap();
        let on_m = brief.spawn(async move { start() }).await.unwrap();
        drop(brief);
        for (mut child, _hold) in [on_pool, on_m] {
            assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
        }
    });
}

fn held_by_its_thread() -> (Child, Option<ChildStdin>) {
    let mut child = cat_that_dies_with_its_parent();
    let hold = child.stdin.take();
    (child, hold)
}

#[test]
fn the_calling_thread_is_the_parent() {
    async fn check() {
        let (child, caller) = child_and_caller();
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD;
        // SAFETY: a zeroed `siginfo_t` is valid, and the call only writes to it.
        let found =
            unsafe { libc::waitid(libc::P_PID, child.id().unwrap(), &mut mem::zeroed(), flags) };
        assert_eq!(found, 0, "it is no child of {caller}");
    }

    run(1, async || {
        check().await;
        gpm::spawn(check()).await.unwrap();
    });
}

#[test]
fn the_signal_comes_when_the_process_ends() {
    if is_child() {
        let mut command = Command::new("sleep");
        // SAFETY: the hook makes one system call.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        command.arg("25").stdout(Stdio::null()).stderr(Stdio::null());
        return println!("<{}>", command.spawn().unwrap().id().unwrap());
    }
    let output = finish(child()).output;
    let id = output.split(['<', '>']).nth(1).unwrap().parse().unwrap();
    wait_until("the child has died", || matches!(state(id), None | Some('Z')));
}

/// What a thread passes on, as `/proc` shows it for a process.
fn inherited(id: u32) -> Vec<String> {
    let read = |name| fs::read_to_string(format!("/proc/{id}/{name}")).unwrap();
    let (status, stat) = (read("status"), read("stat"));
    let wanted = ["SigBlk", "Cpus_allowed", "NoNewPrivs", "Umask"];
    let lines = status.lines().filter(|line| wanted.iter().any(|name| line.starts_with(name)));
    let cwd = fs::read_link(format!("/proc/{id}/cwd")).unwrap();
    lines.chain(stat.split(' ').nth(18)).chain(cwd.to_str()).map(Into::into).collect()
}

fn pin_to_one_cpu() {
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
}

fn block_a_signal() {
    // SAFETY: a zeroed set is an empty one, and the pointers are valid or null.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// Changes this thread's working directory, root or umask, if it may have its own.
fn alone(change: fn()) {
    // SAFETY: it unshares only those three.
    if unsafe { libc::unshare(libc::CLONE_FS) } == 0 {
        change();
    }
}

#[test]
fn a_child_inherits_from_the_thread_that_asked_for_it() {
    let changes: [fn(); 8] = [
        pin_to_one_cpu,
        || {},
        block_a_signal,
        || rustix::process::setpriority_process(None, 19).unwrap(),
        || rustix::thread::set_no_new_privs(true).unwrap(),
        || alone(|| std::env::set_current_dir("/").unwrap()),
        || alone(|| _ = rustix::process::umask(rustix::fs::Mode::RWXO)),
        || {},
    ];
    isolated(move || {
        // The runtime must not start on one of the changed threads.
        gpm::block_on(async {});
        let compare = |change: fn()| {
            change();
            let (ours, mut direct) = (cat().spawn().unwrap(), cat().into_std().spawn().unwrap());
            assert_eq!(inherited(ours.id().unwrap()), inherited(direct.id()));
            direct.wait().unwrap();
        };
        for change in changes {
            thread::spawn(move || compare(change)).join().unwrap();
        }
    });
}

#[test]
fn slow_starts_hold_up_no_other() {
    const SLOW: usize = 6;

    isolated(|| {
        let runtime = runtime(1);
        let _entered = runtime.enter();
        let (mut near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let start_slowly = |_| {
            let (mut slow, far) = (sh(""), far.try_clone().unwrap());
            let hook = move || {
                rustix::io::write(&far, b"x")?;
                Ok(rustix::io::read(&far, &mut [0]).map(drop)?)
            };
            // SAFETY: the hook makes two system calls.
            unsafe { slow.pre_exec(hook) };
            gpm::spawn(async move { slow.status().await })
        };
        // The children have copies of `near`, so closing it would not end their hooks.
        far.set_read_timeout(Some(DEADLINE)).unwrap();
        near.set_read_timeout(Some(DEADLINE / 2)).unwrap();
        let slow: Vec<_> = (0..SLOW).map(start_slowly).collect();
        io::Read::read_exact(&mut near, &mut [0; SLOW]).expect("some have not begun");
        assert!(
            gpm::block_on(gpm::spawn(async { sh("").status().await })).unwrap().unwrap().success()
        );
        io::Write::write_all(&mut near, &[0; SLOW]).unwrap();
        slow.into_iter().for_each(|slow| assert!(gpm::block_on(slow).unwrap().unwrap().success()));
    });
}
