//! Turns bitcode, IR text, ELF files and archives into the records of
//! [`subtarget_rules::summary`], without LLVM.
//!
//! Any bytes are safe to read: time and memory stay in proportion to their number.

mod archive;
mod bitcode;
mod budget;
mod bytes;
mod code;
mod context;
mod elf;
mod error;
mod format;
mod ir;
mod ir_text;
mod kinds;
mod memo;
mod symbols_builder;
mod vector_names;

use std::ops::Range;

use archive::Index;
pub use archive::ThinArchive;
use budget::Budget;
pub use code::{CodeParts, Depth, read_code};
use context::{Context, Memos};
pub use elf::{Dynamic, ElfHeader};
pub use error::{ReadError, ReadErrorKind};
use error::{Result, bail};
pub use format::Format;
pub use ir_text::decode_text;
use kinds::ModuleFacts;
pub use kinds::{Facts, Kind, Kinds, Part, PartVisitor, SUMMARY_TAG, SUMMARY_VERSION};
pub use subtarget_rules::summary::ElfKind;

/// An archive's members may turn out to be no modules, and a header takes only 60 bytes.
const MOST_RESERVED_MODULES: usize = 4096;

/// Reads files one after another. Keep one for many files: it remembers a bounded number of
/// decoded strings and attributes, which saves time and never changes a result.
pub struct Reader {
    max_nesting: usize,
    max_memory: usize,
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
            max_memory: usize::MAX,
            memos: Memos::default(),
        }
    }

    /// Makes it refuse an archive or IR text as soon as the symbols take more than `bytes`.
    pub fn within_memory(mut self, bytes: usize) -> Self {
        self.max_memory = bytes;
        self
    }

    /// Reads a file of any supported format, which its content decides.
    pub fn read(&mut self, bytes: &[u8], kinds: Kinds) -> Result<Facts, ReadError> {
        let budget = &Budget::for_file(bytes.len()).within_memory(self.max_memory);
        let mut context = Context {
            kinds,
            max_nesting: self.max_nesting,
            budget,
            memos: &mut self.memos,
        };
        let mut facts = Facts::default();
        if Format::of(bytes) != Format::Archive {
            facts.reserve(1, kinds);
            facts.push(None, read_module(bytes, &mut context)?, kinds);
            return Ok(facts);
        }
        let index = kinds
            .contains(Kind::LinkSymbols)
            .then(|| Index::read(bytes));
        facts.reserve(
            archive::member_count(bytes).min(MOST_RESERVED_MODULES),
            kinds,
        );
        archive::for_each_member(bytes, budget, |member| {
            let mut module = read_module(&bytes[member.data.clone()], &mut context)?;
            if let Some(index) = &index {
                let symbols = &mut module.parts.link_symbols;
                symbols.listing = index.listing(member, symbols);
            }
            budget.hold(module.parts.link_symbols.table.capacity_in_bytes())?;
            facts.push(Some(member.name.into()), module, kinds);
            Ok(())
        })?;
        Ok(facts)
    }
}

/// Where the modules of a file lie, in the order of its summary. Each can be read by itself.
pub fn module_ranges(bytes: &[u8]) -> Result<Vec<Range<usize>>, ReadError> {
    let mut ranges = Vec::new();
    if Format::of(bytes) != Format::Archive {
        ranges.push(0..bytes.len());
        return Ok(ranges);
    }
    archive::for_each_member(bytes, &Budget::for_file(bytes.len()), |member| {
        ranges.push(member.data.clone());
        Ok(())
    })?;
    Ok(ranges)
}

fn read_module(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    let mut module = read_metadata(bytes, context)?;
    if context.kinds.contains(Kind::Code) {
        module.parts.code = code::record(bytes);
    }
    Ok(module)
}

fn read_metadata(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    match Format::of(bytes) {
        Format::Elf => elf::read(bytes, context),
        Format::Bitcode => bitcode::read(bytes, context),
        Format::Unknown => ir_text::read(bytes, context),
        Format::Empty => bail!("it is empty"),
        Format::ThinArchive => bail!(
            ThinArchive:
            "it is a thin archive, which only names its members; send the members themselves"
        ),
        Format::Archive => Err(format::unsupported("an archive within an archive")),
        Format::MachO => Err(format::unsupported("a Mach-O file")),
        Format::Foreign(what) => Err(format::unsupported(what)),
    }
}
