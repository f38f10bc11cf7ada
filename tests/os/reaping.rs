//! No child stays a zombie, and nobody else's is touched.

use crate::common::*;

/// Drops a running child, which ends when the pipe is dropped.
fn orphan() -> (u32, ChildStdin) {
    let (child, hold) = held(&mut cat());
    (child.id().unwrap(), hold)
}

#[test]
fn a_dropped_child_runs_on_and_is_reaped() {
    run(1, async || {
        let mut child = cat().spawn().unwrap();
        let id = child.id().unwrap();
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        drop(child);
        stdin.write_all(b"x").await.unwrap();
        stdout.read_exact(&mut [0]).await.unwrap();
        drop(stdin);
        wait_until_reaped(id);
    });
}

#[test]
fn a_child_that_has_ended_is_reaped_by_the_drop() {
    run(1, async || {
        let child = sh("").spawn().unwrap();
        let id = child.id().unwrap();
        wait_until_zombie(id);
        drop(child);
        assert_eq!(state(id), None);
    });
}

#[test]
fn other_codes_children_are_left_alone() {
    run(1, async || {
        let mut foreign = sh("exit 5").into_std().spawn().unwrap();
        wait_until_zombie(foreign.id());
        let (id, hold) = orphan();
        drop(hold);
        wait_until_reaped(id);
        sh("").status().await.unwrap();
        assert_eq!(foreign.wait().unwrap().code(), Some(5));
    });
}

#[test]
fn a_child_is_reaped_whenever_its_runtime_shuts_down() {
    isolated(|| {
        let runtime = runtime(1);
        let entered = runtime.enter();
        let before = orphan();
        let (mut child, hold) = held(&mut cat());
        let during = (child.id().unwrap(), hold);
        wait_for_status(&gpm::spawn(async move { child.wait().await }), gpm::task::Status::Waiting);
        let (child, hold) = held(&mut cat());
        drop(entered);
        drop(runtime);
        let after = (child.id().unwrap(), hold);
        drop(child);

        for (id, hold) in [before, during, after] {
            drop(hold);
            wait_until_reaped(id);
        }
    });
}

#[test]
fn kill_on_drop_kills_and_reaps() {
    run(1, async || {
        let (child, _hold) = held(cat().kill_on_drop(true));
        let id = child.id().unwrap();
        gpm::time::timeout(ms(1), child.wait_with_output()).await.unwrap_err();
        wait_until_reaped(id);
    });
}

#[test]
fn a_start_on_a_runtime_that_has_shut_down_leaves_no_child() {
    isolated(|| {
        use rustix::process::{WaitId, WaitIdOptions as Options, waitid};

        let handle = runtime(1).handle().clone();
        let _entered = handle.enter();
        Command::new("sleep").arg("60").stdout(Stdio::piped()).spawn().unwrap_err();
        let peek = Options::EXITED | Options::NOHANG | Options::NOWAIT;
        wait_until("there is no child", || waitid(WaitId::All, peek).is_err());
    });
}

#[test]
fn orphans_are_reaped_as_their_reaper_comes_and_goes() {
    isolated(|| {
        for round in 0..100 {
            let ids: Vec<_> = (0..=round % 3).map(|_| orphan().0).collect();
            ids.into_iter().for_each(wait_until_reaped);
        }
    });
}

#[test]
fn an_orphan_is_reaped_with_no_descriptor_to_spare() {
    isolated(|| {
        let (child, hold) = held(cat().stdout(Stdio::null()));
        let id = child.id().unwrap();
        let _taken = use_up_descriptors();
        drop(child);
        settle();
        drop(hold);
        wait_until("the child is reaped", || !std::fs::exists(format!("/proc/{id}")).unwrap());
    });
}

#[test]
fn orphans_do_not_use_up_the_descriptors() {
    isolated(|| {
        rlimit::Resource::NOFILE.set(64, 64).unwrap();
        let (input, hold) = io::pipe().unwrap();
        let mut command = Command::new("cat");
        command.stdin(input);
        let ids: Vec<_> = (0..100).map(|_| command.spawn().unwrap().id().unwrap()).collect();
        assert!(sh("").into_std().output().unwrap().status.success());
        drop(hold);
        ids.into_iter().for_each(wait_until_reaped);
    });
}
