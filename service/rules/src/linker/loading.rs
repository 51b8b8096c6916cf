//! What a linker has loaded, and why.

use super::symbols::{SymbolId, Table};
use super::units::UnitId;
use crate::summary::Module;
use crate::{Text, TextPart};

/// A module that a symbol pulled in: one row of `--why-extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extraction<'a> {
    pub member: Module<'a>,
    pub symbol: &'a str,
    pub needed_by: Referrer<'a>,
}

/// In a [`Text`] it reads as in `--why-extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referrer<'a> {
    /// An option, a script or the entry point.
    Request,
    /// Code generation, which may call the symbol.
    Libcall,
    Module(Module<'a>),
}

impl TextPart for Referrer<'_> {
    fn append_to(&self, text: &mut Text) {
        match self {
            Self::Request => text.push("<internal>"),
            Self::Libcall => text.push("<libcall>"),
            Self::Module(module) => text.push(module),
        }
    }
}

/// A [`Referrer`], by position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Request,
    Libcall,
    Unit(u32),
}

impl Source {
    pub(super) fn unit(id: UnitId) -> Self {
        Self::Unit(id as u32)
    }
}

pub(crate) struct Loading {
    /// The loaded units, in the order in which their definitions take precedence.
    pub(crate) order: Vec<UnitId>,
    pub(crate) is_loaded: Vec<bool>,
    /// Each unit that a symbol pulled, after the unit that referred to the symbol.
    pulls: Vec<(UnitId, SymbolId, Source)>,
}

impl Loading {
    pub(super) fn new(table: &Table) -> Self {
        Self {
            order: Vec::new(),
            is_loaded: vec![false; table.units.len()],
            pulls: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, unit: UnitId) {
        self.order.push(unit);
        self.is_loaded[unit] = true;
    }

    pub(super) fn explain(&mut self, unit: UnitId, symbol: SymbolId, by: Source) {
        self.pulls.push((unit, symbol, by));
    }

    pub(crate) fn extractions<'a>(&self, table: &Table<'a>) -> Vec<Extraction<'a>> {
        let each = self.pulls.iter().map(|&(unit, symbol, by)| Extraction {
            member: table.units[unit].module,
            symbol: table.name(symbol),
            needed_by: match by {
                Source::Request => Referrer::Request,
                Source::Libcall => Referrer::Libcall,
                Source::Unit(id) => Referrer::Module(table.units[id as UnitId].module),
            },
        });
        each.collect()
    }
}
