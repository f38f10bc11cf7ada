//! The I/O traits, their helpers and standard I/O.
