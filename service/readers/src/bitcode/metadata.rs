//! The module's metadata, read only where a module flag leads.
//!
//! Strings are numbered first, then nodes. A [`Reference`] is such a number plus one, and 0 is null.

use std::sync::Arc;

use subtarget_rules::summary::{FlagValue, ModuleFlag};

use super::bits::Bits;
use super::block::{Block, Record};
use super::constants::Constants;
use super::operands::{Fields, Run};
use super::scalar::Scalar;
use super::sums::Sums;
use super::types::{NumberType, TypeTable};
use crate::context::Context;
use crate::error::{ReadError, Result};
use crate::ir::LIBRARIES_NAME;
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

/// What the module's named metadata says.
#[derive(Default)]
pub(super) struct Named {
    pub(super) flags: Arc<[ModuleFlag]>,
    pub(super) names_libraries: bool,
}

pub(super) fn read<'a>(
    block: Block<'a>,
    constants: &mut Constants<'a>,
    types: &mut TypeTable<'a>,
    context: &mut Context,
) -> Result<Named> {
    let mut metadata = MetadataBlock {
        block,
        strings: None,
        nodes: Nodes::Passed(Vec::new()),
        constants,
        types,
    };
    let [flags, libraries] = metadata.find_lists([flags::LIST_NAME, LIBRARIES_NAME])?;
    Ok(Named {
        flags: flags::read(&mut metadata, &flags, context)?,
        names_libraries: !libraries.is_empty(),
    })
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
    /// Goes through the block as far as the end of its named lists, and returns those of `names`.
    fn find_lists<const N: usize>(&mut self, names: [&[u8]; N]) -> Result<[Vec<Reference>; N]> {
        let (mut lists, mut next) = ([const { Vec::new() }; N], None);
        while let Some(record) = self.block.next_record()? {
            match (record.code, &mut self.nodes) {
                (STRINGS, _) => self.note_strings(record)?,
                (INDEX_OFFSET, Nodes::Passed(_)) => self.jump_to_index(record)?,
                (NAME, _) => {
                    let name = self.block.operands(record)?.into_tail()?;
                    let spells = |wanted: &&[u8]| {
                        name.left == wanted.len() && name.eq(wanted.iter().map(|&it| it.into()))
                    };
                    next = names.iter().position(spells);
                }
                // Unlike a tuple's operands, these cannot be null and are plain numbers.
                (NAMED_LIST, _) if let Some(at) = next.take() => {
                    lists[at] = self.references(record, 1)?
                }
                // There may be one for each global, and they come last.
                (ATTACHMENT, _) => break,
                (NAMED_LIST | KIND, _) | (_, Nodes::Indexed { .. }) => {}
                (_, Nodes::Passed(nodes)) => {
                    self.block.budget.charge_for::<Record>(1)?;
                    nodes.push(record);
                }
            }
        }
        Ok(lists)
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
        let values = (self.block.operands(record)?).into_values(self.block.budget)?;
        let reference = |value: u64| Reference(value.wrapping_add(bias) as usize);
        Ok(values.into_iter().map(reference).collect())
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
        let item = match self.types.number_type(of_type)? {
            Some(NumberType::Integer { bits }) => {
                (self.constants.bits(value)?).map(|value| Item::integer(bits, value))
            }
            Some(NumberType::Double) => self.constants.bits(value)?.map(Item::double),
            None => None,
        };
        Ok(item.unwrap_or(Item::OTHER))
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
    ReadError::damaged("invalid bitcode: the metadata's strings are damaged")
}
