//! The methods that several socket types have, each written once as a macro.
//!
//! A module that uses them imports all of this one, which brings the names that they mention.

mod attempt;
mod datagram;
mod halves;
mod options;
mod socket;
mod stream;

pub(super) use bytes::BufMut;
pub(super) use gpm::__private::located;

pub(super) use crate::io::wrap::*;
pub(crate) use attempt::blocked_by_shutdown;
pub(super) use attempt::{attempts, nothing_to_receive};
pub(super) use datagram::datagram;
pub(super) use halves::halves;
pub(super) use options::options;
pub(super) use socket::{addresses, custom_io, listener, own_descriptor, readiness, socket_type};
pub(super) use stream::{connection, reader, writer};
