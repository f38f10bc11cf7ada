//! loom models of the state word.
