//! Starting, awaiting and killing a child.

use crate::common::*;

#[test]
fn a_status_is_kept_and_the_id_is_not() {
    run(1, async || {
        let mut child = sh("exit 7").spawn().unwrap();
        assert!(child.id().is_some());
        for _ in 0..2 {
            assert_eq!(child.wait().await.unwrap().code(), Some(7));
            assert_eq!(child.try_wait().unwrap().unwrap().code(), Some(7));
            assert_eq!(child.id(), None);
            child.kill().await.unwrap();
        }
    });
}

#[test]
fn settings_reach_the_child_each_time_a_command_is_used() {
    run(1, async || {
        let mut command = Command::new("/bin/sh");
        command.arg0("named").args(["-c", "echo $0 $A $B $C $HOME; pwd >&2"]).current_dir("/");
        command.env_clear().env("A", "a").envs([("B", "b"), ("C", "c")]).env_remove("C");
        for _ in 0..2 {
            let output = command.output().await.unwrap();
            assert_eq!((&*output.stdout, &*output.stderr), (&b"named a b\n"[..], &b"/\n"[..]));
        }
    });
}

#[test]
fn a_child_can_lead_a_process_group_and_keep_its_user() {
    use rustix::process::{Pid, getgid, getpgid, getuid};

    run(1, async || {
        let (uid, gid) = (getuid().as_raw(), getgid().as_raw());
        let child = cat().process_group(0).uid(uid).gid(gid).spawn().unwrap();
        let id = Pid::from_raw(child.id().unwrap() as i32);
        assert_eq!(getpgid(id).ok(), id);
    });
}

#[test]
fn a_failed_start_gives_the_systems_error_and_keeps_the_command() {
    run(1, async || {
        let mut missing = Command::new("/no/such/program");
        assert_eq!(missing.spawn().unwrap_err().raw_os_error(), Some(libc::ENOENT));
        assert_eq!(missing.status().await.unwrap_err().raw_os_error(), Some(libc::ENOENT));
        assert_eq!(missing.output().await.unwrap_err().raw_os_error(), Some(libc::ENOENT));
        assert_eq!(missing.as_std().get_program(), "/no/such/program");
        assert_eq!(sh("\0").spawn().unwrap_err().kind(), ErrorKind::InvalidInput);

        let mut refused = cat();
        // SAFETY: the hook only makes an integer into an error.
        unsafe { refused.pre_exec(|| Err(io::Error::from_raw_os_error(libc::EDOM))) };
        assert_eq!(refused.spawn().unwrap_err().raw_os_error(), Some(libc::EDOM));
    });
}

#[test]
fn status_and_output_do_not_borrow_the_command() {
    run(1, async || {
        let (status, output) = (sh("exit 1").status(), sh("echo hi").output());
        assert_eq!(gpm::spawn(status).await.unwrap().unwrap().code(), Some(1));
        assert_eq!(gpm::spawn(output).await.unwrap().unwrap().stdout, b"hi\n");
    });
}

#[test]
fn kill_ends_a_child_and_reaps_it() {
    run(1, async || {
        let (mut child, _hold) = held(&mut cat());
        let id = child.id().unwrap();
        assert!(child.try_wait().unwrap().is_none());
        child.kill().await.unwrap();
        assert_eq!(state(id), None);
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
fn a_cancelled_wait_loses_nothing() {
    run(1, async || {
        let (mut child, hold) = held(&mut cat());
        let id = child.id().unwrap();
        let mut wait = task::spawn(child.wait());
        assert_pending!(wait.poll());
        drop(hold);
        wait_until("the wait is woken", || wait.is_woken());
        drop(wait);
        wait_until_zombie(id);
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn a_wait_fails_with_its_runtime_and_works_in_the_next() {
    watched(|| {
        let first = runtime(1);
        let handle = first.handle().clone();
        let entered = handle.enter();
        let (mut child, hold) = held(&mut cat());
        let mut wait = task::spawn(child.wait());
        assert_pending!(wait.poll());
        drop(first);
        assert!(wait.is_woken());
        assert_ready!(wait.poll()).unwrap_err();
        drop(wait);
        assert_ready!(task::spawn(child.wait()).poll()).unwrap_err();
        drop(entered);

        let next = runtime(1);
        let (status, ()) = next.block_on(async { gpm::join!(child.wait(), async { drop(hold) }) });
        assert!(status.unwrap().success());
    });
}

#[test]
fn a_wait_works_with_no_descriptor_to_spare() {
    isolated(|| {
        runtime(1).block_on(async {
            let (mut child, hold) = held(&mut cat());
            let _taken = use_up_descriptors();
            assert_eq!(cat().spawn().unwrap_err().raw_os_error(), Some(libc::EMFILE));
            let (status, ()) = gpm::join!(child.wait(), async { drop(hold) });
            assert!(status.unwrap().success());
        });
    });
}

#[test]
fn a_wait_ends_with_an_error_if_the_system_discards_statuses() {
    isolated(|| {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        runtime(1).block_on(async {
            let (mut child, hold) = held(&mut cat());
            let (status, ()) = gpm::join!(child.wait(), async { drop(hold) });
            assert_eq!(status.unwrap_err().raw_os_error(), Some(libc::ECHILD));
        });
    });
}

#[test]
fn children_that_end_together_each_give_their_own_status() {
    run(2, async || {
        let spawn = |code| gpm::spawn(async move { sh(&format!("exit {code}")).status().await });
        let tasks: Vec<_> = (0..100).map(spawn).collect();
        for (task, code) in tasks.into_iter().zip(0..) {
            assert_eq!(task.await.unwrap().unwrap().code(), Some(code));
        }
    });
}

#[test]
fn a_loop_on_an_ended_child_yields() {
    run_on(runtime_without_retaking(1), async || {
        let mut child = sh("").spawn().unwrap();
        child.wait().await.unwrap();
        let waits = async { while child.wait().await.is_ok() {} };
        gpm::time::timeout(ms(1), waits).await.unwrap_err();
    });
}

#[test]
fn children_and_signals_are_served_on_one_thread_with_a_paused_clock() {
    isolated(|| {
        let runtime = gpm::runtime::Builder::current_thread().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let mut listener = signal(SignalKind::user_defined1()).unwrap();
            let script = format!("kill -USR1 {}; echo sent", std::process::id());
            let (heard, output) = gpm::join!(listener.recv(), sh(&script).output());
            assert_eq!((heard, &*output.unwrap().stdout), (Some(()), &b"sent\n"[..]));
        });
    });
}
