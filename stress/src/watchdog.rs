//! Ends the process at the first fault: a panic that was not planned, or a round that hangs.

use std::sync::Mutex;
use std::time::Duration;

use gpm::runtime::Handle;

use crate::ledger;

/// Seconds with no task ending that count as a lost wake-up. They are counted one sleep at a time,
/// so stopping the process does not use them up.
const PATIENCE: u32 = 30;

/// The round's description, and its runtime while it has one.
static ROUND: Mutex<(String, Option<Handle>)> = Mutex::new((String::new(), None));

pub fn watch(description: &str, handle: Option<Handle>) {
    *ROUND.lock().unwrap() = (description.to_owned(), handle);
}

pub fn start() {
    // Planned panics use `resume_unwind`, which skips the hook.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        let (description, handle) = &*ROUND.lock().unwrap();
        eprintln!("in {description}");
        if let Some(handle) = handle {
            eprintln!("{}\n{}", handle.metrics(), handle.dump());
        }
        std::process::exit(1);
    }));
    std::thread::spawn(|| {
        let (mut dropped, mut quiet) = (0, 0);
        loop {
            std::thread::sleep(Duration::from_secs(1));
            let before = std::mem::replace(&mut dropped, ledger::dropped());
            quiet = if dropped == before { quiet + 1 } else { 0 };
            assert!(quiet < PATIENCE, "nothing has happened for {PATIENCE} s");
        }
    });
}
