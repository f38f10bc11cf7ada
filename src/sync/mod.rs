//! Ways for tasks to wait for each other.

pub mod chan;
mod wait_group;

pub use wait_group::{WaitGroup, WaitGroupGuard};
