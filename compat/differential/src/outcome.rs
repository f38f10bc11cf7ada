//! What a run saw. Notes are sorted by their line of the program, so the order of actors is lost.

use std::fmt::{Debug, Write};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io, panic, process, thread};

use crate::program::Line;

static NOTES: Mutex<Vec<(Line, String)>> = Mutex::new(Vec::new());

pub fn note(line: Line, what: &str, value: impl Debug) {
    let text = format!("{what}: {value:?}");
    NOTES.lock().unwrap().push((line, text));
}

/// Tokio promises an error's kind, but not its words.
pub fn kind<T>(result: io::Result<T>) -> Result<T, io::ErrorKind> {
    result.map_err(|error| error.kind())
}

/// Writes how the run ended and then the notes, and ends the process.
pub fn save(end: &str) -> ! {
    let mut notes = NOTES.lock().unwrap();
    notes.sort_by_key(|(line, _)| (line.number, line.name));
    let mut text = format!("{end}\n");
    for (line, note) in notes.iter() {
        _ = writeln!(text, "line {}, {}, {note}", line.number, line.name);
    }
    process::exit(fs::write("outcome", text).is_err().into())
}

/// A step that means to panic uses `resume_unwind`, which skips the hook.
pub fn catch_panics_and_hangs(deadline: Duration) {
    panic::set_hook(Box::new(|panic| save(&format!("panicked\n{panic}"))));
    thread::spawn(move || {
        thread::sleep(deadline);
        save("hung")
    });
}
