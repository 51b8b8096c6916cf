//! The module's metadata, read only where a module flag leads.
//!
//! Strings are numbered first, then nodes. A [`Reference`] is such a number plus one, and 0 is null.

use subtarget_rules::summary::{FlagValue, ModuleFlag};

use super::abbreviation::{Run, Scalar};
use super::bits::Bits;
use super::block::{Block, Record};
use super::constants::Constants;
use super::sums::Sums;
use super::types::TypeTable;
use crate::Context;
use crate::error::{ReadError, Result};
use crate::ir::flags::{self, Item, Metadata, Reference};

const VALUE: u32 = 2;
const TUPLE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_TUPLE: u32 = 5;
const KIND: u32 = 6;
const NAMED_LIST: u32 = 10;
const STRINGS: u32 = 35;
const ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

pub(super) fn module_flags<'a>(
    block: Block<'a>,
    constants: &mut Constants<'a>,
    types: &mut TypeTable<'a>,
    context: &mut Context,
) -> Result<Vec<ModuleFlag>> {
    let mut metadata = MetadataBlock {
        block,
        strings: None,
        nodes: Nodes::Passed(Vec::new()),
        constants,
        types,
    };
    let listed = metadata.find_flags()?;
    flags::read(&mut metadata, &listed, context)
}

struct MetadataBlock<'a, 't> {
    block: Block<'a>,
    strings: Option<Strings<'a>>,
    nodes: Nodes<'a>,
    constants: &'t mut Constants<'a>,
    types: &'t mut TypeTable<'a>,
}

struct Strings<'a> {
    offsets: Sums<'a>,
    text: &'a [u8],
}

enum Nodes<'a> {
    /// A small module has no index.
    Passed(Vec<Record>),
    /// Each node's distance in bits from `base`.
    Indexed { base: u64, offsets: Sums<'a> },
}

impl MetadataBlock<'_, '_> {
    /// Goes through the block as far as the list of flags.
    fn find_flags(&mut self) -> Result<Vec<Reference>> {
        let mut is_flags = false;
        while let Some(record) = self.block.next_record()? {
            match (record.code, &mut self.nodes) {
                (STRINGS, _) => self.note_strings(record)?,
                (INDEX_OFFSET, Nodes::Passed(_)) => self.jump_to_index(record)?,
                (NAME, _) => {
                    let name = flags::LIST_NAME.iter().map(|&byte| u64::from(byte));
                    is_flags = self.block.operands(record)?.eq(name);
                }
                // Unlike a tuple's operands, these cannot be null and are plain numbers.
                (NAMED_LIST, _) if is_flags => return self.references(record, 1),
                (NAMED_LIST | KIND | ATTACHMENT, _) | (_, Nodes::Indexed { .. }) => {}
                (_, Nodes::Passed(nodes)) => {
                    self.block.budget.charge_for::<Record>(1)?;
                    nodes.push(record);
                }
            }
        }
        Ok(Vec::new())
    }

    fn note_strings(&mut self, record: Record) -> Result<()> {
        let mut operands = self.block.operands(record)?;
        let [count, offset] = operands.require()?;
        let parts = operands.into_blob()?.split_at_checked(offset as usize);
        let parts = parts.filter(|(lengths, _)| count <= lengths.len() as u64 * 8 / 6);
        let (lengths, text) = parts.ok_or_else(bad_strings)?;
        let offsets = Sums::new(Run {
            bits: Bits::new(lengths),
            element: Scalar::Vbr(6),
            left: count as usize,
        });
        self.strings = Some(Strings { offsets, text });
        Ok(())
    }

    /// The nodes lie between this record and the index; debug information is nearly all of them.
    fn jump_to_index(&mut self, record: Record) -> Result<()> {
        let [low, high] = self.block.operands(record)?.require()?;
        let base = record.end;
        self.block.seek(base.saturating_add(high << 32 | low));
        let index = self.block.next_record()?.filter(|it| it.code == INDEX);
        let index = index.ok_or_else(|| self.block.damaged("the metadata index is missing"))?;
        let offsets = Sums::new(self.block.operands(index)?.into_tail()?);
        self.nodes = Nodes::Indexed { base, offsets };
        Ok(())
    }

    fn references(&self, record: Record, bias: u64) -> Result<Vec<Reference>> {
        let reference = |operand: u64| Reference(operand.wrapping_add(bias) as usize);
        let operands = self
            .block
            .operands(record)?
            .into_values(self.block.budget)?;
        Ok(operands.into_iter().map(reference).collect())
    }

    fn node(&mut self, number: usize) -> Result<Option<Record>> {
        let (base, offsets) = match &mut self.nodes {
            Nodes::Passed(nodes) => return Ok(nodes.get(number).copied()),
            Nodes::Indexed { base, offsets } => (*base, offsets),
        };
        let Some((_, offset)) = offsets.around(number, self.block.budget)? else {
            return Ok(None);
        };
        let start = base.saturating_add(offset);
        self.block.seek(start);
        let node = self.block.next_record()?;
        let passed = self.block.bits().position().saturating_sub(start);
        self.block.budget.charge(passed as usize / 8)?;
        Ok(node)
    }

    fn constant(&mut self, record: Record) -> Result<Item> {
        let [of_type, value] = self.block.operands(record)?.require()?;
        let Some(bits) = self.types.integer_bits(of_type)? else {
            return Ok(Item::OTHER);
        };
        let integer = self.constants.integer(value)?;
        Ok(integer.map_or(Item::OTHER, |value| Item::integer(bits, value)))
    }
}

impl Metadata for MetadataBlock<'_, '_> {
    fn item(&mut self, reference: Reference, context: &mut Context) -> Result<Item> {
        let Some(mut number) = reference.0.checked_sub(1) else {
            return Ok(Item::OTHER);
        };
        if let Some(Strings { offsets, text }) = &mut self.strings {
            if let Some((start, end)) = offsets.around(number, context.budget)? {
                let string = super::slice(text, start, end.wrapping_sub(start));
                let string = context
                    .memos
                    .strings
                    .intern(string.ok_or_else(bad_strings)?);
                return Ok(Item::Leaf(FlagValue::Text(string)));
            }
            number -= offsets.len();
        }
        match self.node(number)? {
            Some(record) if record.code == VALUE => self.constant(record),
            Some(record) if matches!(record.code, TUPLE | DISTINCT_TUPLE) => {
                self.references(record, 0).map(Item::Tuple)
            }
            _ => Ok(Item::OTHER),
        }
    }
}

fn bad_strings() -> ReadError {
    ReadError::new("invalid bitcode: the metadata's strings are damaged")
}
