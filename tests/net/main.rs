//! Sockets, pipes and standard I/O. Everything stays on loopback.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod kinds;
mod common;

mod async_fd;
mod costs;
mod hang_up;
mod listeners;
mod lookup;
mod pipe;
mod readiness;
mod sandbox;
mod scheduling;
mod short_reads;
mod shutdown;
mod stdio;
mod streams;
mod tcp;
mod udp;
mod unix;
