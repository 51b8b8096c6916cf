//! Linkers: how each loads its inputs, which conflicts it refuses, and what it writes.

pub(crate) mod command;
mod conflicts;
mod dependencies;
mod exports;
pub(crate) mod faults;
mod gnu;
mod lld;
pub(crate) mod loading;
pub(crate) mod lto;
mod mold;
pub(crate) mod output;
mod own_symbols;
pub(crate) mod resolution;
pub(crate) mod symbols;
pub(crate) mod units;

use crate::arch::Machine;
use crate::{Text, TextPart};
use command::Link;
use loading::Loading;
use symbols::Table;

/// The program that links. Which LLVM release it knows is the [`Toolchain`](crate::Toolchain).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linker {
    Gnu,
    Gold,
    #[default]
    Lld,
    Mold,
}

/// The major and minor version of a linker.
pub type Version = (u32, u32);

impl Linker {
    /// Decides which units take part, and leaves `table` with the references that `--wrap` makes.
    pub(crate) fn load(self, link: &Link, machine: Machine, table: &mut Table) -> Loading {
        match self {
            Self::Gnu | Self::Gold => gnu::load(link, table),
            Self::Lld => lld::load(link, machine, table),
            Self::Mold => mold::load(link, table),
        }
    }

    /// Whether it goes through its inputs once, and finds archive members by the index alone.
    pub(crate) fn searches_in_order(self) -> bool {
        match self {
            Self::Gnu | Self::Gold => true,
            Self::Lld | Self::Mold => false,
        }
    }
}

impl TextPart for Linker {
    fn append_to(&self, text: &mut Text) {
        text.push(match self {
            Self::Gnu => "GNU ld",
            Self::Gold => "gold",
            Self::Lld => "ld.lld",
            Self::Mold => "mold",
        });
    }
}
