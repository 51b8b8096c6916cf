//! What the instructions of an x86-64 or AArch64 module ask of the processor, for any baseline.

mod extensions;
mod naming;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

pub use extensions::{Extensions, InstructionSet};
pub use naming::{Fragments, Probe, marks_a_test, names_a_variant, names_an_isa};

use super::{Module, Str, from_bytes, to_bytes};

/// Gives the rules each part of a module's code record when they ask for it, so that a source
/// which has the file itself reads no more than the question needs.
pub trait CodeSource {
    /// Announces the modules whose surveys will be asked for.
    fn prepare(&self, _modules: &[Module]) {}
    fn startup(&self, module: Module) -> Startup;
    fn survey(&self, module: Module) -> &Survey;
    fn paths(&self, module: Module) -> &Paths;
}

/// The stored form of all three parts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct CodeRecord {
    pub startup: Startup,
    pub survey: Survey,
    /// Left encoded, since it is the bulk and a sound link reads it of few modules.
    paths: Vec<u8>,
}

impl CodeRecord {
    pub fn new(startup: Startup, survey: Survey, paths: &Paths) -> Self {
        let is_empty = *paths == Paths::default();
        let paths = if is_empty {
            Vec::new()
        } else {
            to_bytes(paths)
        };
        Self {
            startup,
            survey,
            paths,
        }
    }

    pub fn paths(&self) -> Paths {
        from_bytes(&self.paths).unwrap_or_default()
    }
}

/// Whole records, by input and module. A module without one has no code.
#[derive(Debug, Default)]
pub struct DecodedCode {
    files: Vec<Vec<(CodeRecord, Paths)>>,
    empty: (CodeRecord, Paths),
}

impl DecodedCode {
    pub fn new<'a>(files: impl IntoIterator<Item = &'a [CodeRecord]>) -> Self {
        let decoded = |record: &CodeRecord| (record.clone(), record.paths());
        let files = files
            .into_iter()
            .map(|file| file.iter().map(decoded).collect());
        Self {
            files: files.collect(),
            ..Self::default()
        }
    }

    fn get(&self, module: Module) -> &(CodeRecord, Paths) {
        let file = self.files.get(module.input);
        file.and_then(|it| it.get(module.index))
            .unwrap_or(&self.empty)
    }
}

impl CodeSource for DecodedCode {
    fn startup(&self, module: Module) -> Startup {
        self.get(module).0.startup
    }

    fn survey(&self, module: Module) -> &Survey {
        &self.get(module).0.survey
    }

    fn paths(&self, module: Module) -> &Paths {
        &self.get(module).1
    }
}

/// What a module does when it is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum Startup {
    #[default]
    NothingOfNote,
    /// A module for LTO has constructors. Those of machine code are in [`Paths`].
    RunsConstructors,
    /// A constructor of a shared library, or a start file, makes the whole process flush denormals to zero.
    FlushesDenormals,
}

/// One instruction, as the evidence for some extensions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Witness {
    pub extensions: Extensions,
    /// The symbol, or for a function without one its address, such as `0x1040`.
    pub function: Str,
    /// In bytes from the function's start.
    pub offset: u32,
    pub mnemonic: Str,
}

/// What one pass over a module's code finds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Survey {
    /// Together they show every extension that the module uses.
    pub uses: Vec<Witness>,
    /// It tests the processor. The names that an object imports are left to its symbol table.
    pub tests: bool,
    /// The uses of each weak function of an object that does not itself test the processor.
    pub weak_uses: Vec<Witness>,
    pub unread: Option<Unread>,
}

/// Why some of a module's code was not read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum Unread {
    /// This function, and perhaps others, reaches bytes that are no known instruction.
    Function(Str),
    /// The tables that locate the code are damaged, or describe far more code than the file has.
    Module,
}

/// A symbol's name in eight bytes. The module's symbol table has the name itself.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, GetSize,
)]
pub struct SymbolId([u8; 8]);

impl SymbolId {
    /// A version, as in `memcpy@GLIBC_2.14`, is no part of the name.
    pub fn of(name: &[u8]) -> Self {
        let name = &name[..memchr::memchr(b'@', name).unwrap_or(name.len())];
        let hash = blake3::hash(name);
        Self(std::array::from_fn(|at| hash.as_bytes()[at]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum Callee {
    /// A position in [`Paths::routines`].
    Local(u32),
    /// Whichever definition the link chooses.
    Symbol(SymbolId),
}

/// Something that happens on every path through a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub enum Step {
    Call(Callee),
    /// Every path holds some instruction of each of the witness's extensions.
    Run(Witness),
}

/// A function, as far as it is certain what it does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Routine {
    /// Absent for a global function of an object, which its symbol table names.
    pub name: Option<Str>,
    /// In the order in which they happen.
    pub steps: Vec<Step>,
    /// It may end the process. If its module tests the processor, that may be the reason, so
    /// nothing after a call of it is certain.
    pub may_exit: bool,
    /// It has paths that abort or throw, which `steps` may have left out of account.
    pub may_abort: bool,
    /// Its newer instructions, where it has no older counterpart of them and no test. That is
    /// how a function looks that was compiled for a newer processor.
    pub compiled_for: Vec<Witness>,
}

/// What flow graphs find.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Paths {
    pub routines: Vec<Routine>,
    /// The global functions among the routines; sorted.
    pub symbols: Vec<(SymbolId, u32)>,
    pub constructors: Vec<Callee>,
    /// A finished program's `main` and entry point.
    pub entries: Vec<Callee>,
    /// The functions and variables that give the answer of a test of the processor; sorted.
    pub answers: Vec<SymbolId>,
    pub reach: Reach,
}

impl Paths {
    /// The position of the routine that a global symbol stands for.
    pub(crate) fn routine_of(&self, symbol: SymbolId) -> Option<u32> {
        let at = self.symbols.binary_search_by_key(&symbol, |row| row.0);
        Some(self.symbols[at.ok()?].1)
    }
}

/// How a module's newer instructions are reached. Those that only exports with an ISA in their
/// name lead to are in neither `called` nor `addressed`: the caller chooses them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, GetSize)]
pub struct Reach {
    /// By direct calls from a root or from an export.
    pub called: Vec<Witness>,
    /// By no direct call from there.
    pub addressed: Vec<Witness>,
    /// The extensions that a good part of a finished file's reachable functions use.
    pub pervasive: Vec<Witness>,
    /// It is a static program, and all its tests are the C library's own.
    pub only_runtime_tests: bool,
}
