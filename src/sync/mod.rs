//! Ways for tasks to wait for each other.

mod wait_group;

pub use wait_group::{WaitGroup, WaitGroupGuard};
