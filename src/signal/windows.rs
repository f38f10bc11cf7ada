//! Windows: Ctrl-C as the C runtime's `SIGINT`, whose handler gets a thread of its own.

use std::ffi::c_int;
use std::io;
use std::sync::{Arc, LazyLock};

use super::line::{Line, Listener};
use crate::base::sync::Mutex;
use crate::base::wake_all;

pub(super) const INTERRUPT: c_int = 2;

static LINE: LazyLock<Mutex<Option<Arc<Line>>>> = LazyLock::new(Mutex::default);

/// `number` is always [`INTERRUPT`].
pub(super) fn listen(number: c_int) -> io::Result<Listener> {
    let mut installed = LINE.lock();
    if let Some(line) = &*installed {
        return Ok(line.listen());
    }
    let line = Line::new();
    let counted = Arc::clone(&line);
    let handler = move || {
        counted.count();
        let mut woken = Vec::new();
        counted.take_wakers(&mut woken);
        wake_all(&mut woken);
    };
    // SAFETY: Ctrl-C interrupts no thread here, so the handler may lock and allocate. It does not
    // unwind.
    unsafe { signal_hook_registry::register(number, handler) }?;
    Ok(installed.insert(line).listen())
}
