//! `gpm::task`, beyond spawning and joining.

#[path = "../support/mod.rs"]
mod support;

mod exit;
mod join_set;
mod local_set;
mod names;
mod task_local;
