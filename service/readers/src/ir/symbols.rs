//! The symbols of a module, worked out from its global values.

use std::borrow::Cow;

use subtarget_rules::summary::{SymbolKind, SymbolTable};

use super::assembly;
use crate::bytes::lossy;
use crate::symbols::without_default_version;

/// In the order in which LLVM lists symbols.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GlobalKind {
    Function,
    Variable,
    Alias,
    Ifunc,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    External,
    /// `internal` or `private`.
    Local,
    /// `weak`, `linkonce`, their `_odr` forms, or `extern_weak`.
    Weak,
    Common,
    AvailableExternally,
}

pub(crate) struct Global<'a> {
    /// Empty for an unnamed value.
    pub(crate) name: Cow<'a, [u8]>,
    pub(crate) kind: GlobalKind,
    pub(crate) linkage: Linkage,
    pub(crate) is_declaration: bool,
}

impl Global<'_> {
    fn symbol_kind(&self) -> Option<SymbolKind> {
        Some(match (self.linkage, self.is_declaration) {
            _ if self.name.starts_with(b"llvm.") => return None,
            (Linkage::Local, _) => return None,
            (Linkage::Weak, true) => SymbolKind::WeakUndefined,
            (Linkage::Weak, false) => SymbolKind::WeakDefined,
            (Linkage::AvailableExternally, _) | (_, true) => SymbolKind::Undefined,
            (Linkage::Common, false) => SymbolKind::Common,
            (Linkage::External, false) => SymbolKind::Defined,
        })
    }
}

/// Adds the symbols of a module that has these values, data layout and module assembly.
pub(crate) fn add_all(table: &mut SymbolTable, globals: &[Global], layout: &[u8], asm: &[u8]) {
    // Mach-O and 32-bit Windows put an underscore before each name.
    let mut layout = layout.split(|&byte| byte == b'-');
    let has_underscore = layout.any(|part| matches!(part, b"m:o" | b"m:x"));
    let prefix = if has_underscore { "_" } else { "" };
    let mut ordered: Vec<&Global> = globals.iter().collect();
    ordered.sort_by_key(|global| global.kind);
    let mut unnamed = 0;
    for global in ordered {
        unnamed += usize::from(global.name.is_empty());
        let Some(kind) = global.symbol_kind() else {
            continue;
        };
        match &*global.name {
            [] => table.push(&format!("{prefix}__unnamed_{unnamed}"), kind),
            [1, verbatim @ ..] => add(table, verbatim, kind),
            name if has_underscore => add(table, &[prefix.as_bytes(), name].concat(), kind),
            name => add(table, name, kind),
        }
    }
    for (name, kind) in assembly::symbols(asm) {
        add(table, name, kind);
    }
}

pub(crate) fn add(table: &mut SymbolTable, name: &[u8], kind: SymbolKind) {
    table.push(&lossy(without_default_version(name)), kind);
}
