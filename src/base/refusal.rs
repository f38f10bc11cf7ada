//! Errors that name the system call which a sandbox has refused.

use std::io::{self, ErrorKind};

/// Whether `error` is one of those with which sandboxes answer.
pub(crate) fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported)
}

/// A refusal, with its kind, as the failure of `call`. Any other error stays as it is, since
/// callers know it by its number.
pub(crate) fn refused(call: &str, cause: io::Error) -> io::Error {
    if !is_refusal(&cause) {
        return cause;
    }
    io::Error::new(cause.kind(), format!("{call} failed: {cause}"))
}
