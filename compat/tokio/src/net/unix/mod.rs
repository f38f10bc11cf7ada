//! Pipes, and the addresses, credentials and halves of Unix sockets.

pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

pub use gpm::net::unix::{Permissions, SocketAddr, UCred, gid_t, mode_t, pid_t, uid_t};

use super::UnixStream;
use super::shared::*;

halves!(UnixStream, unix, SocketAddr);
