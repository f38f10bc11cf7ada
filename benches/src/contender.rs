//! The runtimes under comparison.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Contender {
    Gpm,
    Tokio,
    Smol,
    Go,
}

impl Contender {
    pub const ALL: [Self; 4] = [Self::Gpm, Self::Tokio, Self::Smol, Self::Go];
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpm => "gpm",
            Self::Tokio => "Tokio",
            Self::Smol => "smol",
            Self::Go => "Go",
        })
    }
}
