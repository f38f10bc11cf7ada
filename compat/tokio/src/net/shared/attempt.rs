//! The `try_*` methods. Where gpm's report that no wait could ever succeed, Tokio's give
//! `WouldBlock`, and a loop that drains a socket takes that as its end.

use std::io::{self, ErrorKind};

/// gpm gives the error of a runtime that has shut down only in place of `WouldBlock`.
pub(crate) fn blocked_by_shutdown(error: io::Error) -> io::Error {
    if gpm::runtime::is_rt_shutdown_err(&error) { ErrorKind::WouldBlock.into() } else { error }
}

/// As [`blocked_by_shutdown`], and for a Unix datagram socket that is itself shut down. An error
/// of the system's has a number.
pub(in crate::net) fn nothing_to_receive(error: io::Error) -> io::Error {
    match (error.kind(), error.raw_os_error()) {
        (ErrorKind::NotConnected, None) => ErrorKind::WouldBlock.into(),
        _ => blocked_by_shutdown(error),
    }
}

/// As `forward!`, passing each error through `$convert`.
macro_rules! attempts {
    ($convert:ident: $(
        $(#[$meta:meta])*
        fn $name:ident $(<$($generic:ident $(: $bound:path)?),+>)?
        (&self $(, $arg:ident: $type:ty)*) -> $output:ty;
    )+) => {$(
        $(#[$meta])*
        #[inline]
        pub fn $name $(<$($generic $(: $bound)?),+>)? (&self $(, $arg: $type)*) -> $output {
            self.0.$name($($arg),*).map_err($convert)
        }
    )+};
}

pub(in crate::net) use attempts;
