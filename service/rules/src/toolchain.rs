//! The LLVM releases whose behaviour the rules reproduce.

use std::fmt;
use std::str::FromStr;

use crate::{Refusal, text};

/// An LLVM release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Toolchain {
    Llvm19,
    #[default]
    Llvm22,
}

impl Toolchain {
    /// Newest first.
    pub const ALL: [Self; 2] = [Self::Llvm22, Self::Llvm19];

    pub fn name(self) -> &'static str {
        match self {
            Self::Llvm19 => "llvm-19",
            Self::Llvm22 => "llvm-22",
        }
    }

    pub fn major(self) -> u32 {
        match self {
            Self::Llvm19 => 19,
            Self::Llvm22 => 22,
        }
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Toolchain {
    type Err = Refusal;

    /// The empty name is the default toolchain.
    fn from_str(name: &str) -> Result<Self, Refusal> {
        if name.is_empty() {
            return Ok(Self::default());
        }
        let known = Self::ALL.into_iter().find(|known| known.name() == name);
        known.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Refusal(text!["unknown toolchain '", name, "'; known are ", names])
        })
    }
}
