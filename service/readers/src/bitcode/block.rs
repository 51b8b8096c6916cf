//! Blocks and their records.

use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use super::abbreviation::Abbreviations;
use super::bits::Bits;
use super::narrow;
use super::operands::{Fields, Operands, Plain};
use crate::budget::Budget;
use crate::error::{ReadError, Result};
use crate::memo::Memo;

const END: u32 = 0;
const BLOCK: u32 = 1;
const ABBREVIATION: u32 = 2;
const UNABBREVIATED: u32 = 3;

/// A block that has been passed over, and may be entered later.
#[derive(Clone, Copy)]
pub(super) struct BlockAt<'a> {
    pub(super) id: u64,
    abbreviation_id_bits: u8,
    bits: Bits<'a>,
}

/// A record that has been passed over; [`Block::operands`] reads it.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) code: u32,
    /// [`UNABBREVIATED`], or above that a defined abbreviation.
    kind: u32,
    /// The position after the code, unless an abbreviation has to be followed from its beginning.
    start: u64,
    pub(super) end: u64,
}

pub(super) enum Entry<'a> {
    Record(Record),
    Block(BlockAt<'a>),
}

/// Takes what it wants of each record on the way, which costs half as much as passing the record
/// and coming back to it.
pub(super) trait Visitor<'a> {
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()>;
}

impl<'a> Visitor<'a> for () {
    fn visit(&mut self, _: u32, _: &mut impl Fields<'a>) -> Result<()> {
        Ok(())
    }
}

/// A cursor over the entries of one block. It passes over inner blocks, so it never recurses.
pub(super) struct Block<'a> {
    bits: Bits<'a>,
    abbreviation_id_bits: u8,
    abbreviations: Abbreviations,
    has_ended: bool,
    pub(super) budget: &'a Budget,
}

impl<'a> Block<'a> {
    /// The outermost level, which `bits` must begin.
    pub(super) fn outermost(bits: Bits<'a>, budget: &'a Budget) -> Self {
        let whole = BlockAt {
            id: u64::MAX,
            abbreviation_id_bits: 2,
            bits,
        };
        Self::enter(whole, budget)
    }

    /// Enters a block that takes no abbreviations from a [`BlockInfo`].
    pub(super) fn enter(block: BlockAt<'a>, budget: &'a Budget) -> Self {
        Self {
            bits: block.bits,
            abbreviation_id_bits: block.abbreviation_id_bits,
            abbreviations: Abbreviations::default(),
            has_ended: false,
            budget,
        }
    }

    pub(super) fn bits(&self) -> Bits<'a> {
        self.bits
    }

    /// Goes on from `position`, where an entry begins.
    pub(super) fn seek(&mut self, position: u64) {
        self.bits = self.bits.at(position);
        self.has_ended = false;
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<Entry<'a>>> {
        self.next_with(&mut ())
    }

    #[inline(always)]
    pub(super) fn next_with(
        &mut self,
        visitor: &mut impl Visitor<'a>,
    ) -> Result<Option<Entry<'a>>> {
        while !self.has_ended {
            let kind = self.bits.fixed(self.abbreviation_id_bits) as u32;
            self.bits.check()?;
            let record = match kind {
                END => break,
                BLOCK => return Ok(Some(Entry::Block(self.pass_block()?))),
                ABBREVIATION => {
                    self.abbreviations.define(&mut self.bits, self.budget)?;
                    continue;
                }
                UNABBREVIATED => self.pass_unabbreviated(visitor)?,
                _ => self.pass_abbreviated(kind, visitor)?,
            };
            return Ok(Some(Entry::Record(record)));
        }
        self.has_ended = true;
        Ok(None)
    }

    /// Passes the inner block that begins at `position`, if one does.
    pub(super) fn block_at(&mut self, position: u64) -> Option<BlockAt<'a>> {
        self.seek(position);
        let is_block = self.bits.fixed(self.abbreviation_id_bits) == u64::from(BLOCK);
        is_block.then(|| self.pass_block().ok())?
    }

    pub(super) fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            match self.next()? {
                Some(Entry::Record(record)) => return Ok(Some(record)),
                Some(Entry::Block(_)) => {}
                None => return Ok(None),
            }
        }
    }

    /// The next record that has this code.
    pub(super) fn find(&mut self, code: u32) -> Result<Option<Record>> {
        loop {
            match self.next_record()? {
                Some(record) if record.code != code => {}
                found => return Ok(found),
            }
        }
    }

    /// The operands of one of this block's records.
    #[inline(always)]
    pub(super) fn operands(&self, record: Record) -> Result<Operands<'_, 'a>> {
        self.budget
            .charge((record.end - record.start) as usize / 8)?;
        let bits = self.bits.at(record.start);
        if record.kind == UNABBREVIATED {
            return Ok(Plain::at(bits)?.into());
        }
        self.abbreviated_operands(record.kind, bits)
    }

    fn abbreviated_operands(&self, kind: u32, bits: Bits<'a>) -> Result<Operands<'_, 'a>> {
        let mut operands = self.with_code(kind, bits)?;
        operands.next();
        Ok(operands)
    }

    pub(super) fn damaged(&self, problem: &str) -> ReadError {
        self.bits.damaged(problem)
    }

    #[inline(always)]
    fn with_code(&self, kind: u32, bits: Bits<'a>) -> Result<Operands<'_, 'a>> {
        let operands = self.abbreviations.operands(kind - UNABBREVIATED - 1, bits);
        let operands = operands.ok_or_else(|| bits.damaged("an abbreviation is not defined"))?;
        // Literals take no bits, so an abbreviation may be far longer than its records.
        self.budget.charge(operands.scalars_left())?;
        Ok(operands)
    }

    #[inline(always)]
    fn pass_unabbreviated(&mut self, visitor: &mut impl Visitor<'a>) -> Result<Record> {
        let mut bits = self.bits;
        let (code, start) = (narrow(bits.vbr6()), bits.position());
        let mut operands = Plain::at(bits)?;
        visitor.visit(code, &mut operands)?;
        self.bits = operands.into_end()?;
        Ok(self.passed(code, UNABBREVIATED, start))
    }

    #[inline(never)]
    fn pass_abbreviated(&mut self, kind: u32, visitor: &mut impl Visitor<'a>) -> Result<Record> {
        let start = self.bits.position();
        let mut operands = self.with_code(kind, self.bits)?;
        let [code] = operands.require()?.map(narrow);
        visitor.visit(code, &mut operands)?;
        self.bits = operands.into_end()?;
        Ok(self.passed(code, kind, start))
    }

    fn passed(&self, code: u32, kind: u32, start: u64) -> Record {
        Record {
            code,
            kind,
            start,
            end: self.bits.position(),
        }
    }

    fn pass_block(&mut self) -> Result<BlockAt<'a>> {
        let (id, abbreviation_id_bits) = (self.bits.vbr(8), self.bits.vbr(4));
        self.bits.align_to_word();
        let words = self.bits.fixed(32);
        let Some(bits) = self.bits.split(words) else {
            return Err(self.damaged("a block is cut short; the file may be truncated"));
        };
        let Ok(abbreviation_id_bits @ 1..=32) = u8::try_from(abbreviation_id_bits) else {
            return Err(bits.damaged("a block's header is malformed"));
        };
        Ok(BlockAt {
            id,
            abbreviation_id_bits,
            bits,
        })
    }
}

/// The abbreviations that a module gives to all blocks of a kind.
#[derive(Default)]
pub(super) struct BlockInfo(HashMap<u64, Abbreviations>);

#[derive(Default)]
pub(crate) struct BlockInfos {
    known: Memo<Arc<BlockInfo>, 32>,
    key: Vec<u8>,
}

impl BlockInfos {
    /// Decodes the block, unless an earlier module had the same, as most from one compiler do.
    pub(super) fn read(&mut self, at: BlockAt) -> Result<Arc<BlockInfo>> {
        let bytes = at.bits.rest();
        self.key.clear();
        self.key.push(at.abbreviation_id_bits);
        self.key.extend_from_slice(bytes);
        if let Some(known) = self.known.get(&self.key) {
            return Ok(known);
        }
        // The file's budget must not depend on the memos, so this has its own.
        let decoded = BlockInfo::decode(at, &Budget::for_part(bytes.len()))?;
        Ok(self.known.keep(&self.key, decoded.into()))
    }
}

impl BlockInfo {
    fn decode(at: BlockAt, budget: &Budget) -> Result<Self> {
        const SET_BLOCK_ID: u32 = 1;
        let (mut info, mut block, mut id) = (Self::default(), Block::enter(at, budget), None);
        loop {
            let record = block.find(SET_BLOCK_ID)?;
            let next_id = record.map(|record| block.operands(record)?.require());
            let defined = mem::take(&mut block.abbreviations);
            info.0.extend(id.map(|id| (id, defined)));
            let Some([next_id]) = next_id.transpose()? else {
                return Ok(info);
            };
            budget.charge_for::<Abbreviations>(1)?;
            block.abbreviations = info.0.remove(&next_id).unwrap_or_default();
            id = Some(next_id);
        }
    }

    pub(super) fn enter<'a>(&self, block: BlockAt<'a>, budget: &'a Budget) -> Block<'a> {
        Block {
            abbreviations: self.0.get(&block.id).cloned().unwrap_or_default(),
            ..Block::enter(block, budget)
        }
    }
}
