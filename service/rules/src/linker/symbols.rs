//! What symbol resolution works on and what it yields, for any linker.

use crate::summary::{Module, SymbolTable};
use crate::{Text, TextPart};

/// A module as symbol resolution sees it.
pub(crate) struct Unit<'a> {
    pub(crate) module: Module<'a>,
    pub(crate) symbols: &'a SymbolTable,
    pub(crate) kind: UnitKind,
    /// It only offers its definitions until a reference pulls it.
    pub(crate) is_lazy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnitKind {
    Object,
    Bitcode,
    Shared,
}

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
    /// `-u`, or the entry symbol.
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
