//! An async runtime built on Go's G/P/M scheduler.
