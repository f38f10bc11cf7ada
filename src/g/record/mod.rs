//! The raw facts that dumps and metrics are made from. Nothing here prints.

pub(super) mod delay;
pub(crate) mod names;
pub(crate) mod snapshot;
pub(super) mod task_info;
#[allow(unsafe_code)]
pub(crate) mod wait;
