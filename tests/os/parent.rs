//! The thread that forks: it outlasts the child, and passes on what the caller would have.

use crate::common::*;
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, gettid, sched_getcpu, sched_setaffinity};
use std::{fs, thread};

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

async fn assert_outlives((mut child, caller): (Child, String)) {
    wait_until("the thread has ended", || !fs::exists(&caller).unwrap());
    assert_echoes(&mut child).await;
    assert!(child.wait().await.unwrap().success());
}

#[test]
fn a_child_lives_on_when_a_pool_thread_retires() {
    run_on(builder(1).thread_keep_alive(ms(1)).build().unwrap(), async || {
        assert_outlives(gpm::task::spawn_blocking(child_and_caller).await.unwrap()).await;
    });
}

#[test]
fn a_child_lives_on_when_an_m_ends() {
    run(1, async || {
        let (pipes, brief) = (gpm::runtime::Handle::current(), runtime(1));
        let started = brief.spawn(async move {
            let _entered = pipes.enter();
            child_and_caller()
        });
        let started = started.await.unwrap();
        drop(brief);
        assert_outlives(started).await;
    });
}

#[test]
fn a_dropped_child_lives_on_too() {
    isolated(|| {
        let (mut child, caller) = thread::spawn(child_and_caller).join().unwrap();
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        drop(child);
        wait_until("the thread has ended", || !fs::exists(&caller).unwrap());
        settle();
        gpm::block_on(async {
            stdin.write_all(b"x").await.unwrap();
            stdout.read_exact(&mut [0]).await.unwrap();
        });
    });
}

#[test]
fn the_signal_still_comes_when_the_process_ends() {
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
            // The children stay, so that their forkers are there to be wrongly reused.
            let before = cat().spawn().unwrap();
            change();
            let (ours, mut direct) = (cat().spawn().unwrap(), cat().into_std().spawn().unwrap());
            assert_eq!(inherited(ours.id().unwrap()), inherited(direct.id()));
            direct.wait().unwrap();
            (before, ours)
        };
        drop(changes.map(|change| thread::spawn(move || compare(change)).join().unwrap()));
    });
}

#[test]
fn slow_starts_hold_up_no_other() {
    // More than gpm lets overlap.
    const SLOW: usize = 6;

    isolated(|| {
        let (mut near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let start_slowly = |_| {
            let (mut slow, far) = (sh(""), far.try_clone().unwrap());
            let hook = move || {
                rustix::io::write(&far, b"x")?;
                Ok(rustix::io::read(&far, &mut [0]).map(drop)?)
            };
            // SAFETY: the hook makes two system calls.
            unsafe { slow.pre_exec(hook) };
            thread::spawn(move || gpm::block_on(slow.status()))
        };
        // The children have copies of `near`, so closing it would not end their hooks.
        far.set_read_timeout(Some(DEADLINE)).unwrap();
        near.set_read_timeout(Some(DEADLINE / 2)).unwrap();
        let slow: Vec<_> = (0..SLOW).map(start_slowly).collect();
        io::Read::read_exact(&mut near, &mut [0; SLOW]).expect("some have not begun");
        assert!(gpm::block_on(sh("").status()).unwrap().success());
        io::Write::write_all(&mut near, &[0; SLOW]).unwrap();
        slow.into_iter().for_each(|slow| assert!(slow.join().unwrap().unwrap().success()));
    });
}
