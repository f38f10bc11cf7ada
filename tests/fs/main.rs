//! Files and directories. A FIFO or a held pool stands in for a slow disk.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod common;

mod behind;
mod cancel;
mod dirs;
mod exact;
mod exit;
mod fifo;
mod file;
mod inline;
mod model;
mod paths;
mod positional;
mod shutdown;
