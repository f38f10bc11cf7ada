//! What brings a signal's default action back, and what does not.

use crate::common::*;
use futures::FutureExt;
use gpm::signal::ctrl_c;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const INT: SignalKind = SignalKind::interrupt();

/// Runs `prelude` in a child process, which must survive it and then die of one more `SIGINT`.
fn dies_of_ctrl_c_after(prelude: impl AsyncFnOnce() + Send + 'static) {
    if is_child() {
        return run(1, async || {
            prelude().await;
            println!("survived the prelude");
            raise(INT);
        });
    }
    let Finished { status, output } = finish(child());
    assert!(output.contains("survived the prelude"), "{status}:\n{output}");
    assert_eq!(status.signal(), Some(libc::SIGINT), "{output}");
}

async fn hear_ctrl_c() {
    gpm::join!(ctrl_c(), async { raise(INT) }).0.unwrap();
}

#[test]
fn a_second_ctrl_c_kills_after_restore_default() {
    dies_of_ctrl_c_after(async || {
        hear_ctrl_c().await;
        restore_default(INT).unwrap();
    });
}

#[test]
fn dropping_a_listener_does_not_restore_the_default() {
    isolated(|| {
        runtime(1).block_on(hear_ctrl_c());
        raise(INT);
    });
}

#[test]
fn listening_again_undoes_restore_default_for_every_listener() {
    dies_of_ctrl_c_after(async || {
        let mut old = signal(INT).unwrap();
        for _ in 0..3 {
            restore_default(INT).unwrap();
            restore_default(INT).unwrap();
            assert!(old.recv().now_or_never().is_none());
            hear_ctrl_c().await;
            old.recv().await;
        }
        restore_default(INT).unwrap();
        std::mem::forget(old);
    });
}

#[test]
fn restore_default_needs_no_listener_before_it() {
    dies_of_ctrl_c_after(async || {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
        restore_default(INT).unwrap();
        hear_ctrl_c().await;
        restore_default(INT).unwrap();
    });
}

#[test]
fn other_codes_handlers_are_still_called() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);

    isolated(|| {
        // SAFETY: the handler only adds to an atomic.
        unsafe { signal_hook_registry::register(libc::SIGINT, || _ = CALLS.fetch_add(1, SeqCst)) }
            .unwrap();
        for calls in 1..=2 {
            restore_default(INT).unwrap();
            gpm::block_on(hear_ctrl_c());
            assert_eq!(CALLS.load(SeqCst), calls);
        }
    });
}

#[test]
fn a_child_takes_the_default_action_on_a_signal_that_its_parent_listens_for() {
    isolated(|| {
        let _listener = signal(SignalKind::terminate()).unwrap();
        let status = gpm::block_on(sh("kill -TERM $$").status()).unwrap();
        assert_eq!(status.signal(), Some(libc::SIGTERM));
    });
}
