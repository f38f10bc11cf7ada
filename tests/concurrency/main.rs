//! Go's ways of working, seen through their public names. One binary, to keep link time low.

#[path = "../support/mod.rs"]
mod support;

mod common;
mod join_set;
mod select;
mod select_syntax;
mod task_local;
mod wait_group;
