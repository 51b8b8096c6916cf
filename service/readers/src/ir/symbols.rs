//! The symbols of a module, worked out from its global values.

use std::borrow::Cow;

use foldhash::HashMap;
use subtarget_rules::summary::{Gap, Symbol, SymbolKind, SymbolType, Visibility};

use super::assembly::Assembly;
use crate::symbols_builder::SymbolsBuilder;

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
    pub(crate) visibility: Visibility,
    pub(crate) is_thread_local: bool,
    /// The group of which a link keeps one copy.
    pub(crate) comdat: Option<Cow<'a, [u8]>>,
}

impl<'a> Global<'a> {
    /// A definition with the defaults of IR.
    pub(crate) fn new(name: Cow<'a, [u8]>, kind: GlobalKind) -> Self {
        Self {
            name,
            kind,
            linkage: Linkage::External,
            is_declaration: false,
            visibility: Visibility::Default,
            is_thread_local: false,
            comdat: None,
        }
    }

    fn symbol(&self) -> Option<Symbol> {
        Some(Symbol {
            visibility: self.visibility,
            symbol_type: match self.is_thread_local {
                true => SymbolType::ThreadLocal,
                false => SymbolType::Unknown,
            },
            ..self.symbol_kind()?.into()
        })
    }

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
    pub(crate) fn add(self, builder: &mut SymbolsBuilder, name: &[u8], symbol: Symbol) {
        if self.has_versions {
            builder.push_versioned(name, symbol);
        } else {
            builder.push(name, symbol);
        }
    }

    fn mangled(self, name: &[u8]) -> Cow<'_, [u8]> {
        match name {
            [1, verbatim @ ..] => verbatim.into(),
            _ if self.has_underscore => [b"_", name].concat().into(),
            _ => name.into(),
        }
    }
}

/// Adds the symbols of a module that has these values and this module assembly.
pub(crate) fn add_all(
    builder: &mut SymbolsBuilder,
    globals: &[Global],
    asm: &[u8],
    naming: Naming,
) {
    let mut ordered: Vec<&Global> = globals.iter().collect();
    ordered.sort_by_key(|global| global.kind);
    let mut unnamed = 0;
    for global in ordered {
        unnamed += usize::from(global.name.is_empty());
        let Some(mut symbol) = global.symbol() else {
            continue;
        };
        let numbered = global
            .name
            .is_empty()
            .then(|| format!("__unnamed_{unnamed}"));
        let name = naming.mangled(numbered.as_ref().map_or(&global.name, String::as_bytes));
        let signature = global.comdat.as_deref().map(|name| naming.mangled(name));
        symbol.comdat = signature.map(|signature| builder.comdat(&signature, &name));
        naming.add(builder, &name, symbol);
    }
    if !asm.is_empty() {
        add_assembly(builder, globals, &Assembly::read(asm), naming);
    }
}

fn add_assembly(builder: &mut SymbolsBuilder, globals: &[Global], asm: &Assembly, naming: Naming) {
    let mut known: HashMap<&[u8], Option<Symbol>> = HashMap::default();
    for (name, symbol) in asm.symbols() {
        naming.add(builder, name, symbol);
        known.insert(name, Some(symbol));
    }
    known.extend(
        globals
            .iter()
            .map(|global| (&*global.name, global.symbol())),
    );
    for &(name, alias) in &asm.version_aliases {
        let target = known.get(name).copied();
        let Some(symbol) = target.unwrap_or(Some(SymbolKind::Undefined.into())) else {
            continue;
        };
        // `@@@` stands for the default version in a definition, and for `@` in a reference.
        let is_reference = symbol.kind.is_reference();
        let alias = match memchr::memmem::find(alias, b"@@@") {
            Some(at) => [&alias[..at], &alias[at + 1 + usize::from(is_reference)..]].concat(),
            None => alias.to_vec(),
        };
        naming.add(builder, &alias, symbol);
    }
    if asm.has_unread {
        builder.note(Gap::ModuleAssembly);
    }
}
