//! Go's ways of working, seen through their public names. One binary, to keep link time low.

#[path = "../support/mod.rs"]
mod support;

mod common;
mod current_thread;
mod deadlock;
mod exit;
mod join_set;
mod local_set;
mod names;
mod seeds;
mod select;
mod select_syntax;
mod set_procs;
mod task_local;
mod virtual_time;
mod wait_group;
