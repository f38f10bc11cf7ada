//! A child's standard streams.

use crate::common::*;
use gpm::process::ChildStdout;

/// Many times what a pipe holds.
const LARGE: usize = 1 << 20;

#[test]
fn a_large_payload_goes_through_a_child_and_back() {
    run(1, async || {
        let sent: Vec<u8> = (0..LARGE).map(|n| (n % 251) as u8).collect();
        let (child, mut stdin) = held(&mut cat());
        let send = async {
            stdin.write_all(&sent).await?;
            stdin.close().await
        };
        let ((), output) = gpm::try_join!(send, child.wait_with_output()).unwrap();
        assert!(output.stdout == sent);
    });
}

#[test]
fn a_dropped_write_has_accepted_nothing() {
    run(1, async || {
        let (child, mut stdin) = held(&mut cat());
        stdin.write_all(b"start").await.unwrap();
        let mut accepted = b"start".to_vec();
        // Nobody reads the output yet, so the pipes fill up.
        let mut dropped = 0;
        for round in 0.. {
            let bytes = [round as u8; 5000];
            match futures::FutureExt::now_or_never(stdin.write(&bytes)) {
                Some(count) => accepted.extend(&bytes[..count.unwrap()]),
                None if dropped == 100 => break,
                None => dropped += 1,
            }
            gpm::task::yield_now().await;
        }
        accepted.extend(b"end");
        let finish = async {
            stdin.write_all(b"end").await?;
            stdin.close().await
        };
        let ((), output) = gpm::try_join!(finish, child.wait_with_output()).unwrap();
        assert!(output.stdout == accepted);
    });
}

#[test]
fn output_reads_both_streams_at_once() {
    run(1, async || {
        let script = format!("head -c {LARGE} /dev/zero >&2; head -c {LARGE} /dev/zero");
        let output = sh(&script).output().await.unwrap();
        assert_eq!((output.stdout.len(), output.stderr.len()), (LARGE, LARGE));
    });
}

#[test]
fn waiting_closes_the_pipes_that_would_hold_a_child_up() {
    run(1, async || {
        assert!(cat().spawn().unwrap().wait().await.unwrap().success());
        let unread = Command::new("yes").stdout(Stdio::piped()).status().await;
        assert_eq!(unread.unwrap().signal(), Some(libc::SIGPIPE));
    });
}

#[test]
fn one_childs_output_is_anothers_input() {
    run(1, async || {
        let (mut first, mut stdin) = held(&mut cat());
        let between: Stdio = first.stdout.take().unwrap().try_into().unwrap();
        let second = cat().stdin(between).spawn().unwrap();
        // It would fail, not sleep, on a pipe that was left non-blocking.
        wait_until("the second child reads", || state(second.id().unwrap()) == Some('S'));
        stdin.write_all(b"passed on").await.unwrap();
        drop(stdin);
        assert_eq!(second.wait_with_output().await.unwrap().stdout, b"passed on");
    });
}

#[test]
fn one_childs_input_is_anothers_output() {
    run(1, async || {
        let (reader, stdin) = held(&mut cat());
        let between = Stdio::try_from(stdin).unwrap();
        let writer = sh(&format!("head -c {LARGE} /dev/zero")).stdout(between).status();
        let (status, output) = gpm::try_join!(writer, reader.wait_with_output()).unwrap();
        assert!(status.success());
        assert_eq!(output.stdout.len(), LARGE);
    });
}

#[test]
fn closing_stdin_ends_the_childs_input() {
    run(1, async || {
        let (mut child, mut stdin) = held(&mut cat());
        stdin.close().await.unwrap();
        assert!(child.wait().await.unwrap().success());

        stdin.close().await.unwrap();
        stdin.flush().await.unwrap();
        assert_eq!(stdin.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        assert_eq!(stdin.into_owned_fd().unwrap_err().kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_blocked_write_fails_when_the_child_dies() {
    run(1, async || {
        // Nobody reads its output, so it soon stops reading its input.
        let (mut child, mut stdin) = held(&mut cat());
        let bytes = vec![0; LARGE];
        let (written, killed) = gpm::join!(stdin.write_all(&bytes), child.kill());
        killed.unwrap();
        assert_eq!(written.unwrap_err().raw_os_error(), Some(libc::EPIPE));
    });
}

#[test]
fn the_standard_librarys_pipes_can_be_adopted() {
    run(1, async || {
        let mut child = cat().into_std().spawn().unwrap();
        let mut stdout = ChildStdout::from_std(child.stdout.take().unwrap()).unwrap();
        let mut stdin = ChildStdin::from_std(child.stdin.take().unwrap()).unwrap();
        let mut byte = [0];
        gpm::try_join!(stdout.read_exact(&mut byte), stdin.write_all(b"x")).unwrap();
        assert_eq!(&byte, b"x");
        drop(stdin);
        child.wait().unwrap();
    });
}

#[test]
fn pipes_fail_once_their_runtime_has_shut_down() {
    watched(|| {
        let Child { stdin, stdout, .. } = runtime(1).block_on(async { cat().spawn().unwrap() });
        runtime(1).block_on(async {
            stdin.unwrap().write(b"x").await.unwrap_err();
            stdout.unwrap().read(&mut [0]).await.unwrap_err();
        });
    });
}
