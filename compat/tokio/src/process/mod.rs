//! Child processes: those of [`gpm::process`], whose pipes have Tokio's traits.

mod child;
mod command;

pub use child::{Child, ChildStderr, ChildStdin, ChildStdout};
pub use command::Command;
