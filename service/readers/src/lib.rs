//! Turns bitcode, IR text, ELF files and archives into the records of
//! [`subtarget_rules::summary`], without LLVM.
//!
//! Any bytes are safe to read: time and memory stay in proportion to their number.

mod archive;
mod bitcode;
mod budget;
mod bytes;
mod elf;
mod error;
mod format;
mod ir;
mod memo;
mod symbols;
mod text;
mod vector_names;

use subtarget_rules::summary::{
    Body, FileSummary, FunctionTable, Interfaces, ModuleSummary, Str, SymbolTable,
};

use budget::Budget;
pub use error::ReadError;
use error::{Result, bail};
use format::Format;
use memo::Memos;

/// Part of every summary's cache key. Raise it whenever some file would read differently.
pub const VERSION: u32 = 2;

/// The bulky records to read besides the summary. Damage that lies only in a part that was not
/// asked for goes unnoticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    pub functions: bool,
    pub symbols: bool,
    pub interfaces: bool,
}

impl Parts {
    pub const NONE: Self = Self {
        functions: false,
        symbols: false,
        interfaces: false,
    };
    pub const ALL: Self = Self {
        functions: true,
        symbols: true,
        interfaces: true,
    };
}

/// What a file says. Each list has an entry for every module of the summary if its part was asked
/// for, and is empty otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub summary: FileSummary,
    pub functions: Vec<FunctionTable>,
    pub symbols: Vec<SymbolTable>,
    pub interfaces: Vec<Interfaces>,
}

impl Facts {
    fn push(&mut self, member: Option<Str>, module: ModuleFacts, parts: Parts) {
        let body = module.body;
        self.summary.modules.push(ModuleSummary { member, body });
        if parts.functions {
            self.functions.push(module.functions);
        }
        if parts.symbols {
            self.symbols.push(module.symbols);
        }
        if parts.interfaces {
            self.interfaces.push(module.interfaces);
        }
    }
}

/// Reads files one after another. Keep one for many files: it remembers a bounded number of
/// decoded strings and attributes, which saves time and never changes a result.
pub struct Reader {
    max_nesting: usize,
    memos: Memos,
}

impl Default for Reader {
    fn default() -> Self {
        Self::new(256)
    }
}

impl Reader {
    /// A reader that refuses metadata, and types in text, nested more than `max_nesting` deep.
    pub fn new(max_nesting: usize) -> Self {
        Self {
            max_nesting,
            memos: Memos::default(),
        }
    }

    /// Reads a file of any supported format, which its content decides.
    pub fn read(&mut self, bytes: &[u8], parts: Parts) -> Result<Facts, ReadError> {
        let mut context = Context {
            parts,
            max_nesting: self.max_nesting,
            budget: &Budget::for_file(bytes.len()),
            memos: &mut self.memos,
        };
        let mut facts = Facts {
            summary: FileSummary {
                modules: Vec::new(),
            },
            functions: Vec::new(),
            symbols: Vec::new(),
            interfaces: Vec::new(),
        };
        match Format::of(bytes) {
            Format::Archive => archive::read(bytes, &mut context, &mut facts)?,
            format => facts.push(None, read_module(format, bytes, &mut context)?, parts),
        }
        Ok(facts)
    }
}

/// What the reading of one file shares.
struct Context<'a> {
    parts: Parts,
    max_nesting: usize,
    budget: &'a Budget,
    memos: &'a mut Memos,
}

/// What a plain file or one archive member says. Parts that were not asked for may be incomplete.
struct ModuleFacts {
    body: Body,
    functions: FunctionTable,
    symbols: SymbolTable,
    interfaces: Interfaces,
}

fn read_module(format: Format, bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    match format {
        Format::Elf => elf::read(bytes, context),
        Format::Bitcode => bitcode::read(bytes, context),
        Format::Unknown => text::read(bytes, context),
        Format::Empty => bail!("it is empty"),
        Format::ThinArchive => {
            bail!("it is a thin archive, which only names its members; send the members themselves")
        }
        Format::Archive => Err(format::unsupported("an archive within an archive")),
        Format::MachO => Err(format::unsupported("a Mach-O file")),
        Format::Foreign(what) => Err(format::unsupported(what)),
    }
}
