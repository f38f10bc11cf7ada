//! Signals and children through the facade. They concern the whole process, so there is one test.

#![cfg(target_os = "linux")]

use std::path::Path;
use std::time::Duration;

use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

#[test]
fn a_current_thread_runtime_needs_no_thread_for_signals_and_children() {
    let before = threads();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let test = async {
        let mut listener = signal(SignalKind::user_defined1()).unwrap();
        let heard = tokio::spawn(async move { listener.recv().await });
        let script = "kill -USR1 $PPID; exec sleep 20";
        let child = Command::new("sh").args(["-c", script]).kill_on_drop(true).spawn().unwrap();
        heard.await.unwrap();
        assert_eq!(threads(), before);

        let folder = format!("/proc/{}", child.id().unwrap());
        drop(child);
        while Path::new(&folder).exists() {
            assert_eq!(threads(), before);
            sleep(Duration::from_millis(1)).await;
        }

        // The runtime has polled for the first signal, and cannot have for the second.
        let mut fresh = signal(SignalKind::user_defined1()).unwrap();
        assert!(timeout(Duration::ZERO, fresh.recv()).await.is_err());
        std::process::Command::new("sh").args(["-c", "kill -USR1 $PPID"]).status().unwrap();
        signal(SignalKind::user_defined1()).unwrap().recv().await;
    };
    runtime.block_on(async { timeout(Duration::from_secs(20), test).await }).expect("it hung");
}
