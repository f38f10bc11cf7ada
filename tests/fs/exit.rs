//! Bytes that are still to be written when the process ends.

use crate::common::*;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

/// More than a FIFO holds.
const SIZE: usize = 1 << 20;

async fn write() {
    let path = std::env::var_os("TEST_FIFO").unwrap();
    let mut fifo = File::options().write(true).open(path).await.unwrap();
    fifo.write_all(&pattern(SIZE)).await.unwrap();
}

/// Runs the calling test as a child, and gives `read` the FIFO's other end meanwhile.
fn with_child(read: impl FnOnce(&Path) -> std::fs::File) -> ExitStatus {
    let folder = Folder::new();
    let fifo = folder.fifo();
    let mut child = child().env("TEST_FIFO", &fifo).stdout(Stdio::null()).spawn().unwrap();
    let _open = read(&fifo);
    child.wait().unwrap()
}

/// Runs `exit` in the child of a fork, and gives its exit code.
fn in_fork(exit: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the other threads are asleep, and hold no lock that the child takes.
    match unsafe { libc::fork() } {
        0 => exit(),
        // SAFETY: the pointer is to a live integer.
        child => assert_eq!(unsafe { libc::waitpid(child, &raw mut status, 0) }, child),
    }
    assert!(libc::WIFEXITED(status));
    libc::WEXITSTATUS(status)
}

fn read_all_after(pause: std::time::Duration) -> impl FnOnce(&Path) -> std::fs::File {
    move |fifo| {
        let (mut reader, mut bytes) = (std::fs::File::open(fifo).unwrap(), Vec::new());
        std::thread::sleep(pause);
        reader.read_to_end(&mut bytes).unwrap();
        assert!(bytes == pattern(SIZE), "{} bytes landed", bytes.len());
        reader
    }
}

#[test]
fn the_end_of_main_waits_for_a_reader_however_slow() {
    if is_child() {
        return gpm::block_on(write());
    }
    // Longer than an exit from elsewhere waits.
    watched(|| assert!(with_child(read_all_after(ms(3000))).success()));
}

#[test]
fn but_not_for_one_that_has_stopped_if_the_program_chose_not_to_wait() {
    if is_child() {
        let runtime = one_thread();
        runtime.block_on(write());
        return runtime.shutdown_background();
    }
    watched(|| assert!(with_child(|fifo| std::fs::File::open(fifo).unwrap()).success()));
}

#[test]
fn an_exit_lets_them_land_too() {
    if is_child() {
        gpm::block_on(write());
        std::process::exit(7);
    }
    watched(|| assert_eq!(with_child(read_all_after(ms(50))).code(), Some(7)));
}

#[test]
fn an_exit_does_not_hang_on_a_reader_that_has_stopped() {
    if is_child() {
        gpm::block_on(write());
        std::process::exit(7);
    }
    watched(|| assert_eq!(with_child(|fifo| std::fs::File::open(fifo).unwrap()).code(), Some(7)));
}

#[test]
#[cfg_attr(gpm_sanitizer = "thread", ignore = "it starts no thread after a fork")]
#[cfg_attr(
    gpm_sanitizer = "address",
    ignore = "the leak check at exit misses the parent's threads"
)]
fn nor_does_one_from_the_future_of_main() {
    if is_child() {
        // A test has a thread of its own, which a fork makes the main one.
        std::process::exit(in_fork(|| {
            gpm::block_on(async {
                write().await;
                std::process::exit(7)
            })
        }));
    }
    watched(|| assert_eq!(with_child(|fifo| std::fs::File::open(fifo).unwrap()).code(), Some(7)));
}

#[test]
#[cfg_attr(
    gpm_sanitizer = "address",
    ignore = "the leak check at exit misses the parent's threads"
)]
#[cfg_attr(gpm_sanitizer = "thread", ignore = "its own exit waits for the parent's threads")]
fn the_child_of_a_fork_does_not_write_them_again() {
    isolated(|| {
        runtime(1).block_on(async {
            let ((mut file, witness), pool) = (slow_file_with(b"").await, HeldPool::new());
            pool.write_behind(&mut file, b"once");
            in_fork(|| std::process::exit(0));
            pool.release().await;
            assert_eq!(contents(&witness), b"once");
        });
    });
}
