//! The `#[gpm::main]` and `#[gpm::test]` attributes.
