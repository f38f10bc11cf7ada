//! loom models of the scheduler.
