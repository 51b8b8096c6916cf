//! The symbols of a module, worked out from its global values.

use std::borrow::Cow;

use subtarget_rules::summary::{SymbolKind, SymbolTable};

use super::assembly;
use crate::versioned_name::without_default_version;

/// The variants are in the order in which LLVM lists symbols.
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
    /// The name is empty for an unnamed value.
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

/// How the target's object format writes names.
#[derive(Clone, Copy)]
pub(crate) struct Naming {
    has_underscore: bool,
    /// Windows has no symbol versions, and its mangled names are full of `@@`.
    has_versions: bool,
}

impl Naming {
    pub(crate) fn of(data_layout: &[u8]) -> Self {
        let mut parts = data_layout.split(|&byte| byte == b'-');
        let mangling = parts.find_map(|part| part.strip_prefix(b"m:"));
        Self {
            has_underscore: matches!(mangling, Some(b"o" | b"x")),
            has_versions: !matches!(mangling, Some(b"w" | b"x")),
        }
    }

    /// Adds a symbol by the name that an object file would give it.
    pub(crate) fn add(self, table: &mut SymbolTable, mut name: &[u8], kind: SymbolKind) {
        if self.has_versions {
            name = without_default_version(name);
        }
        table.push(&String::from_utf8_lossy(name), kind);
    }
}

/// Adds the symbols of a module that has these values and this module assembly.
pub(crate) fn add_all(table: &mut SymbolTable, globals: &[Global], asm: &[u8], naming: Naming) {
    let prefix = if naming.has_underscore { "_" } else { "" };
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
            [1, verbatim @ ..] => naming.add(table, verbatim, kind),
            name if naming.has_underscore => {
                naming.add(table, &[prefix.as_bytes(), name].concat(), kind)
            }
            name => naming.add(table, name, kind),
        }
    }
    for (name, kind) in assembly::symbols(asm) {
        naming.add(table, name, kind);
    }
}
