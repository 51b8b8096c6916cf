//! What a linker learns from a module before it reads any relocation.

use std::num::NonZeroU32;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::{NameTable, Str, SymbolTable};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Symbols {
    /// The symbols that a linker resolves by name, in symbol-table order: no local ones. For a
    /// shared library they are the dynamic ones.
    ///
    /// A reference to a version, or a definition of one that is not the default, is named
    /// `name@version`. A byte that is not UTF-8 is written as U+FFFD and two hex digits.
    pub table: SymbolTable,
    pub comdats: Comdats,
    /// The versions that the module defines.
    pub versions: Vec<Str>,
    /// For each of `table` that is defined as `name@@version`, a position in `versions`. Both
    /// `name` and `name@version` reach it. The list ends with the last such symbol.
    pub default_versions: Vec<Option<u16>>,
    /// The position in `table` and the value of each absolute symbol, in order.
    pub absolutes: Vec<(u32, u64)>,
    /// The allocated sections of an ELF object that `__start_NAME` and `__stop_NAME` can name,
    /// each once.
    pub named_sections: Vec<Str>,
    /// Only a shared library or a position-independent executable has this.
    pub dynamic: Option<Box<Dynamic>>,
    /// The intermediate code within an ELF object.
    pub lto: Option<Box<EmbeddedLto>>,
    pub listing: Listing,
    /// What a verdict on this module cannot vouch for.
    pub gaps: Vec<Gap>,
}

impl Symbols {
    /// Makes `version` the default version of the symbol that was added last.
    pub fn set_default_version(&mut self, version: u16) {
        self.default_versions.resize(self.table.len() - 1, None);
        self.default_versions.push(Some(version));
    }

    /// The version of the symbol at this position in the table, if it is defined as the default.
    pub fn default_version(&self, position: u32) -> Option<&str> {
        let version = (*self.default_versions.get(position as usize)?)?;
        Some(self.versions.get(usize::from(version))?)
    }

    /// The value of the symbol at this position in the table, if it is absolute.
    pub fn absolute_value(&self, position: u32) -> Option<u64> {
        let found = self.absolutes.binary_search_by_key(&position, |it| it.0);
        Some(self.absolutes[found.ok()?].1)
    }
}

/// A large link holds millions of these, so whatever few symbols have is in [`Symbols`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Symbol {
    pub kind: SymbolKind,
    pub visibility: Visibility,
    pub symbol_type: SymbolType,
    /// The group that holds the definition.
    pub comdat: Option<Comdat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum SymbolKind {
    Defined,
    WeakDefined,
    Common,
    Undefined,
    WeakUndefined,
}

impl SymbolKind {
    pub fn is_reference(self) -> bool {
        matches!(self, Self::Undefined | Self::WeakUndefined)
    }
}

/// A symbol's name without its `@version`.
pub fn unversioned(name: &str) -> &str {
    &name[..memchr::memchr(b'@', name.as_bytes()).unwrap_or(name.len())]
}

impl From<SymbolKind> for Symbol {
    fn from(kind: SymbolKind) -> Self {
        Self {
            kind,
            visibility: Visibility::Default,
            symbol_type: SymbolType::Unknown,
            comdat: None,
        }
    }
}

/// The variants are in order of constraint, so a link gives a symbol the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, GetSize)]
pub enum Visibility {
    Default,
    Protected,
    /// `STV_HIDDEN` or `STV_INTERNAL`.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum SymbolType {
    /// `STT_NOTYPE`, as most references are. IR says only what is thread-local, and GCC's LTO
    /// objects not even that.
    Unknown,
    Data,
    /// A function or an ifunc.
    Function,
    ThreadLocal,
    /// A shared library's variable in `.bss`, which GNU ld takes to have been a common symbol.
    ZeroFilled,
}

/// One of a module's [`Comdats::signatures`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Comdat(NonZeroU32);

impl Comdat {
    pub fn at(position: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(position as u32))
    }

    pub fn position(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A module's COMDAT groups. Most are named after a symbol, whose name is not stored again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Comdats {
    signatures: Vec<Signature<()>>,
    others: NameTable<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, GetSize)]
pub enum Signature<Name> {
    /// A position in [`Symbols::table`].
    Symbol(u32),
    Other(Name),
}

impl Comdats {
    /// The groups' names, by the positions that symbols and sections give.
    pub fn signatures(&self) -> impl Iterator<Item = Signature<&str>> {
        let mut others = self.others.iter().map(|(name, ())| name);
        self.signatures
            .iter()
            .map(move |signature| match *signature {
                Signature::Symbol(at) => Signature::Symbol(at),
                Signature::Other(()) => Signature::Other(others.next().unwrap_or_default()),
            })
    }

    pub fn reserve(&mut self, groups: usize) {
        self.signatures.reserve_exact(groups);
    }

    pub fn push(&mut self, signature: &str) -> Comdat {
        self.others.push(signature, ());
        self.add(Signature::Other(()))
    }

    /// Adds a group that is named after the symbol at this position in the table.
    pub fn push_symbol(&mut self, position: u32) -> Comdat {
        self.add(Signature::Symbol(position))
    }

    fn add(&mut self, signature: Signature<()>) -> Comdat {
        self.signatures.push(signature);
        Comdat::at(self.signatures.len() - 1)
    }
}

/// What the dynamic section says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, GetSize)]
pub struct Dynamic {
    pub soname: Option<Str>,
    /// `DT_NEEDED`, in order.
    pub needed: Vec<Str>,
    /// `DT_RPATH`, as written, with its colons.
    pub rpath: Option<Str>,
    /// `DT_RUNPATH`, as written, with its colons.
    pub runpath: Option<Str>,
    /// `DF_1_PIE`: the file is a program, which GNU ld refuses as an input.
    pub is_executable: bool,
    /// The file has no section headers. The loader needs none, but linkers do.
    pub is_sectionless: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
pub struct EmbeddedLto {
    pub compiler: LtoCompiler,
    /// What a linker sees in place of the ELF symbols, if it takes the intermediate code.
    pub symbols: Symbols,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, GetSize)]
pub enum LtoCompiler {
    /// Linkers need GCC's plugin for it.
    Gcc {
        /// The major and minor version of the stream. GCC before 10 does not state them.
        version: Option<(u16, u16)>,
        /// The recorded options, such as `-march=haswell`, without their quotes.
        options: Vec<Str>,
    },
    /// Linkers take it only under `--fat-lto-objects`, or with LLVM's plugin.
    Llvm { producer: Str },
}

/// What an archive's index says of a member. GNU ld finds members only through the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum Listing {
    /// The index lists the member's definitions, or the module is no member.
    #[default]
    Listed,
    /// The index lacks them, as when `ar` had no plugin for an LTO object.
    Unlisted,
    NoIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum Gap {
    /// Module assembly may define or use more names than its labels and directives give.
    ModuleAssembly,
    /// The file joins several modules, and the summary has the triple and flags of the first.
    SeveralModules,
    /// The file has no section headers, so its build attributes are unread.
    BuildAttributes,
    /// The dynamic section, a group or the intermediate code is damaged, so symbols may be missing.
    Damaged,
}
