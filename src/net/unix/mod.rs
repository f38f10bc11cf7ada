//! Pipes, and the addresses, credentials and halves of Unix sockets.
//!
//! On Linux, a socket path that starts with a zero byte is a name in the abstract namespace. A path
//! has at most 107 bytes. Other programs can bind one of 108, and `recv_from_uninit` gives such a
//! sender as unnamed.

mod addr;
#[allow(unsafe_code)]
mod cred;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

pub use addr::SocketAddr;
pub use cred::UCred;
pub use socket::Permissions;

use super::UnixStream;
use super::shared::*;

/// A user id.
#[allow(non_camel_case_types)]
pub type uid_t = u32;

/// A group id.
#[allow(non_camel_case_types)]
pub type gid_t = u32;

/// A process id.
#[allow(non_camel_case_types)]
pub type pid_t = i32;

/// The permission bits of a file.
#[allow(non_camel_case_types)]
pub type mode_t = libc::mode_t;

halves!(UnixStream, mio::net::UnixStream, SocketAddr);
