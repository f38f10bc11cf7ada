//! The end of the process.

use std::ffi::c_int;

// SAFETY: this is the signature in standard C, and any function may be registered.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

/// Calls `hook` when `main` returns and, on Unix, in `process::exit`. It does not if there is no
/// memory to note it.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    atexit(hook);
}

/// Whether the process would end if this thread's function returned.
#[cfg(target_os = "linux")]
pub(crate) fn is_main_thread() -> bool {
    super::ThreadProbe::current().to_bits() == u64::from(std::process::id())
}

/// Whether the process would end if this thread's function returned.
#[cfg(not(target_os = "linux"))]
pub(crate) fn is_main_thread() -> bool {
    std::thread::current().name() == Some("main")
}
