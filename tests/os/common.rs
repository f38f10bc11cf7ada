//! Children that live as long as a test wants, and ways to watch them.

pub use crate::support::*;
pub use gpm::io::{AsyncReadExt, AsyncWriteExt};
pub use gpm::process::{Child, ChildStdin, Command};
pub use gpm::signal::unix::{SignalKind, restore_default, signal};
pub use std::io::{self, ErrorKind};
pub use std::os::unix::process::ExitStatusExt;
pub use std::process::Stdio;
pub use tokio_test::{assert_pending, assert_ready, task};

use std::fs;

pub fn one_thread() -> gpm::runtime::Runtime {
    gpm::runtime::Builder::current_thread().build().unwrap()
}

/// As `wait_until`, for what a one-thread runtime has to bring about meanwhile.
pub async fn yield_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        gpm::time::sleep(ms(1)).await;
    }
}

pub fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// A `cat` that ends when its input does, so a failed test leaves nothing behind.
pub fn cat() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// A child that runs until the pipe is dropped.
pub fn held(command: &mut Command) -> (Child, ChildStdin) {
    let mut child = command.spawn().unwrap();
    let hold = child.stdin.take().unwrap();
    (child, hold)
}

/// Proves that a `cat` is alive, and has no fatal signal pending.
pub async fn assert_echoes(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(b"x").await.unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).await.unwrap();
}

/// The letter of a process's state, or `None` once it is reaped.
pub fn state(id: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    stat.rsplit(") ").next()?.chars().next()
}

#[track_caller]
pub fn wait_until_reaped(id: u32) {
    wait_until("the child is reaped", || state(id).is_none());
}

#[track_caller]
pub fn wait_until_zombie(id: u32) {
    wait_until("the child has ended", || state(id) == Some('Z'));
}

pub fn threads_named(name: &str) -> usize {
    let names = fs::read_dir("/proc/self/task")
        .unwrap()
        .filter_map(|task| fs::read_to_string(task.ok()?.path().join("comm")).ok());
    names.filter(|found| found.trim_end() == name).count()
}

/// Takes every free descriptor, until the result is dropped.
pub fn use_up_descriptors() -> Vec<fs::File> {
    assert!(is_child());
    rlimit::Resource::NOFILE.set(128, 128).unwrap();
    std::iter::from_fn(|| fs::File::open("/dev/null").ok()).collect()
}

/// Signals the calling thread. The handler has run by the time it returns.
pub fn raise(kind: SignalKind) {
    assert!(is_child(), "a signal would reach the other tests");
    // SAFETY: it takes any number, and touches no memory.
    assert_eq!(unsafe { libc::raise(kind.into()) }, 0);
}
