//! One link command, as the rules see it.

use super::{Linker, Version};
use crate::abi;
use crate::finding::Conflict;
use crate::summary::{AssumptionsByInput, FileSummary, FunctionTable, Module, References, Symbols};
use crate::{Text, Toolchain};

#[derive(Clone, Copy, Debug, Default)]
pub struct Link<'a> {
    pub toolchain: Toolchain,
    /// `None` is ld.lld, judged without undefined symbols, duplicate symbols and relocations.
    pub linker: Option<Linker>,
    pub linker_version: Option<Version>,
    /// In command-line order.
    pub inputs: &'a [LinkInput<'a>],
    /// The inputs whose format has no reader, each with a text that names it and says why.
    pub unreadable: &'a [(usize, Text)],
    /// Symbols that are referenced from the start, as by `-u`.
    pub undefined: &'a [String],
    /// What the result must run on; empty for no such check.
    pub baseline: &'a str,
    /// The value of `-m`; empty where there is none.
    pub emulation: &'a str,
    /// The linker does not search for the libraries that modules ask for.
    pub no_dependent_libraries: bool,
    pub options: Options<'a>,
    pub unfollowed: &'a [Unfollowed<'a>],
    /// The driver's command, whose flags the baseline binds where there is code to generate.
    pub compiler: Option<abi::Query<'a>>,
    pub assumptions: AssumptionsByInput<'a>,
}

/// One file of a link. IR text stands for the bitcode that it assembles to.
#[derive(Clone, Copy, Debug)]
pub struct LinkInput<'a> {
    pub summary: &'a FileSummary,
    pub symbols: &'a [Symbols],
    /// May be empty, which leaves relocations unchecked.
    pub references: &'a [References],
    /// May be empty for a file without IR.
    pub functions: &'a [FunctionTable],
    pub state: InputState<'a>,
}

/// How a command gives a file. The fields are those of `LinkInput` in `link.proto`.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputState<'a> {
    pub whole_archive: bool,
    pub lazy: bool,
    pub dispatched: bool,
    pub dispatched_members: &'a [String],
    pub group: u32,
    pub as_needed: bool,
    pub runtime: bool,
    pub static_only: bool,
    pub indirect: bool,
    pub needed: &'a [u32],
    pub needed_missing: u32,
    pub skipped: bool,
    pub thin_archive: u32,
    pub unindexed: bool,
    pub unexported: bool,
}

/// The fields are those of `LinkOptions` in `link.proto`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    pub output: OutputKind,
    pub entry: &'a str,
    pub require_defined: &'a [String],
    pub undefined_globs: &'a [String],
    pub wrap: &'a [String],
    pub assignments: &'a [Assignment<'a>],
    pub output_format: &'a str,
    pub replaces_default_script: bool,
    pub script_discards: bool,
    pub gc_sections: bool,
    /// `None` is the linker's default.
    pub reports_in_objects: Option<bool>,
    /// `None` is the linker's default.
    pub reports_in_libraries: Option<bool>,
    pub warn_unresolved: bool,
    pub ignore_unresolved: &'a [String],
    pub allow_multiple_definition: bool,
    pub fatal_warnings: bool,
    pub noinhibit_exec: bool,
    pub no_warn_mismatch: bool,
    pub export_dynamic: bool,
    pub selects_exports: bool,
    pub symbolic: Symbolic,
    pub versions: &'a [VersionNode<'a>],
    /// `None` is the linker's default.
    pub reports_in_versions: Option<bool>,
    pub copy_dt_needed_entries: bool,
    pub fortran_common: bool,
    pub z_keywords: &'a [String],
    pub gcc_plugin: Option<Plugin>,
    pub llvm_plugin: Option<Plugin>,
    pub fat_lto_objects: bool,
    pub thinlto_index_only: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputKind {
    #[default]
    Executable,
    Pie,
    Shared,
    Relocatable,
}

impl OutputKind {
    pub(crate) fn is_program(self) -> bool {
        matches!(self, Self::Executable | Self::Pie)
    }
}

/// Which of a shared library's definitions no other file can take the place of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symbolic {
    #[default]
    None,
    Functions,
    All,
}

/// The fields are those of `VersionNode` in `link.proto`.
#[derive(Clone, Copy, Debug, Default)]
pub struct VersionNode<'a> {
    pub name: &'a str,
    pub globals: &'a [String],
    pub locals: &'a [String],
    pub has_demangled: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Plugin {
    /// The major version of its compiler, where that is known.
    pub release: Option<u32>,
}

/// An assignment or another expression of a script or an option.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assignment<'a> {
    /// Empty for an expression that only refers.
    pub symbol: &'a str,
    /// It counts only if something refers to the symbol and no object defines it.
    pub provide: bool,
    pub references: &'a [String],
    /// How many inputs come before it.
    pub position: usize,
}

/// Something in the command that can change the verdict, and that the request does not describe.
#[derive(Clone, Copy, Debug)]
pub struct Unfollowed<'a> {
    pub effect: Effect,
    /// As the command has it.
    pub spelling: &'a str,
}

/// The variants are those of `Unfollowed.Effect` in `link.proto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Files,
    LtoTarget,
    LtoMode,
    RequiresProperty,
    Sources,
    Absent,
    Unread,
    Unjudged,
    Rejected,
    UnmatchedPattern,
    Layout,
}

impl Effect {
    /// Whether the link may have definitions and references that the request does not show.
    pub(crate) fn hides_symbols(self) -> bool {
        match self {
            Self::Files
            | Self::Sources
            | Self::Absent
            | Self::Unread
            | Self::Unjudged
            | Self::Rejected => true,
            Self::LtoTarget
            | Self::LtoMode
            | Self::RequiresProperty
            | Self::UnmatchedPattern
            | Self::Layout => false,
        }
    }
}

impl<'a> Link<'a> {
    pub(crate) fn linker(&self) -> Linker {
        self.linker.unwrap_or_default()
    }

    pub(crate) fn version(&self) -> Version {
        self.linker_version
            .unwrap_or(self.linker().default_version(self.toolchain))
    }

    /// Whether the linker is mold from before this version.
    pub(crate) fn is_mold_before(&self, version: Version) -> bool {
        self.linker() == Linker::Mold && self.version() < version
    }

    pub(crate) fn state_of(&self, module: Module) -> &'a InputState<'a> {
        &self.inputs[module.input].state
    }

    /// The symbol that the linker looks for as the entry point.
    pub(crate) fn entry(&self) -> Option<&'a str> {
        let options = &self.options;
        let has_default = match self.linker {
            None => false,
            Some(Linker::Gnu) => options.output.is_program() && !options.replaces_default_script,
            Some(Linker::Gold | Linker::Lld) => options.output != OutputKind::Relocatable,
            Some(Linker::Mold) => true,
        };
        match options.entry {
            "" => has_default.then_some("_start"),
            address if address.starts_with(|first: char| first.is_ascii_digit()) => None,
            symbol => Some(symbol),
        }
    }

    /// The symbols of `-u` and `--require-defined`.
    pub(crate) fn requested(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let all = self.undefined.iter().chain(self.options.require_defined);
        all.map(String::as_str)
    }

    /// Whether the linker reports the references of objects that nothing satisfies.
    pub(crate) fn reports_in_objects(&self) -> bool {
        let by_default = self.options.output != OutputKind::Shared;
        self.options.reports_in_objects.unwrap_or(by_default)
    }

    /// Whether the linker reports the references of shared libraries that nothing satisfies.
    pub(crate) fn reports_in_libraries(&self) -> bool {
        let by_default = self.options.output.is_program() && !self.is_mold_before((2, 38));
        self.options.reports_in_libraries.unwrap_or(by_default) && !self.is_mold_before((2, 33))
    }

    /// Whether the linker searches for libraries that this module asks for.
    pub(crate) fn follows_libraries_of(&self, module: Module) -> bool {
        self.linker() == Linker::Lld && !self.no_dependent_libraries && module.names_libraries()
    }

    /// Whether the linker fails over the conflict under this command's options.
    pub(crate) fn refuses(&self, conflict: Conflict) -> bool {
        let (linker, options) = (self.linker(), &self.options);
        let is_forced = options.noinhibit_exec
            && match (conflict, linker) {
                (Conflict::Input | Conflict::Lto | Conflict::Warning, _) => false,
                (Conflict::Relocation, Linker::Gnu) | (Conflict::Machine, Linker::Mold) => false,
                (Conflict::Symbols | Conflict::Relocation, _) => true,
                (Conflict::RiscvStackAlign | Conflict::RiscvAtomicAbi | Conflict::RiscvIsa, _) => {
                    true
                }
                (_, Linker::Lld) => self.version() >= (20, 0),
                (_, Linker::Gnu | Linker::Gold | Linker::Mold) => true,
            };
        let is_overlooked = options.no_warn_mismatch
            && match conflict {
                Conflict::Input | Conflict::Lto | Conflict::Warning => false,
                Conflict::Symbols | Conflict::Relocation => false,
                Conflict::Properties | Conflict::MissingProperty => false,
                Conflict::Machine => linker == Linker::Gnu,
                _ => linker.searches_in_order(),
            };
        match conflict {
            Conflict::Warning => options.fatal_warnings,
            _ => linker.refuses(conflict) && !is_forced && !is_overlooked,
        }
    }
}

impl Linker {
    pub(crate) fn default_version(self, toolchain: Toolchain) -> Version {
        match self {
            Self::Gnu | Self::Gold | Self::Mold => (2, 40),
            Self::Lld => (toolchain.major(), 0),
        }
    }
}
