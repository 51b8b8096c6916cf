//! One pass over a module's own records. Its inner blocks are only located.

use std::sync::Arc;

use super::block::{Block, BlockAt, BlockInfo, Entry, Record, Visitor};
use super::container::ModuleAt;
use super::derived_symbols::SymbolCollector;
use super::globals::{Collector, Form, GlobalRecord, StringTable};
use super::operands::{Fields, Operands};
use super::{USUAL_COUNT, block_id};
use crate::budget::Budget;
use crate::context::Memos;
use crate::error::{Result, bail};
use crate::ir::symbols::Global;

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASSEMBLY: u32 = 4;
const INDEX_OFFSET: u32 = 13;

pub(super) struct Module<'a> {
    block: Block<'a>,
    pub(super) names: StringTable<'a>,
    start: u64,
    /// The position of the block that says where each function body begins.
    body_index: Option<u64>,
    info: Option<Arc<BlockInfo>>,
    /// The first block of each kind that is of interest.
    blocks: Vec<BlockAt<'a>>,
    triple: Option<Record>,
    data_layout: Option<Record>,
    assembly: Option<Record>,
    /// Globals take the first value numbers, in this order.
    pub(super) globals: Vec<GlobalRecord>,
}

impl<'a> Module<'a> {
    pub(super) fn read(at: &ModuleAt<'a>, budget: &'a Budget, memos: &mut Memos) -> Result<Self> {
        let mut module = Self {
            block: Block::enter(at.block, budget),
            names: at.names,
            start: at.start,
            body_index: None,
            info: None,
            blocks: Vec::with_capacity(8),
            triple: None,
            data_layout: None,
            assembly: None,
            globals: Vec::new(),
        };
        let mut collector = Collector {
            globals: Vec::with_capacity(USUAL_COUNT),
            names: at.names,
            budget,
            has_types: false,
        };
        while let Some(entry) = module.block.next_with(&mut collector)? {
            match entry {
                Entry::Record(record) => module.note_record(record)?,
                Entry::Block(block) => {
                    collector.has_types |= block.id == block_id::TYPES;
                    module.note_block(block, memos)?;
                }
            }
        }
        module.globals = collector.globals;
        Ok(module)
    }

    fn note_record(&mut self, record: Record) -> Result<()> {
        match record.code {
            VERSION => match self.block.operands(record)?.require()? {
                [2] => {}
                [version] => {
                    bail!(Unsupported: "version {version} of bitcode modules is not supported")
                }
            },
            INDEX_OFFSET => {
                let [offset] = self.block.operands(record)?.require()?;
                self.body_index = self.position_of(offset);
            }
            TRIPLE => self.triple = Some(record),
            DATA_LAYOUT => self.data_layout = Some(record),
            ASSEMBLY => self.assembly = Some(record),
            _ => {}
        }
        Ok(())
    }

    fn note_block(&mut self, block: BlockAt<'a>, memos: &mut Memos) -> Result<()> {
        use block_id::*;
        match block.id {
            BLOCK_INFO => self.info = Some(memos.block_infos.read(block)?),
            FUNCTION_BODY => self.jump_over_bodies(),
            ATTRIBUTE_LISTS | ATTRIBUTE_GROUPS | CONSTANTS | METADATA | TYPES | THIN_SUMMARY
                if self.locate(block.id).is_none() =>
            {
                self.blocks.push(block);
            }
            _ => {}
        }
        Ok(())
    }

    /// Goes on after the last function body. Going from one to the next would bring in every page
    /// of a large, mapped file; in a small one it is the quicker way.
    fn jump_over_bodies(&mut self) {
        const WORTHWHILE_BITS: u64 = 8 << 20;
        let here = self.block.bits().position();
        if let Some(index) = self.body_index.take()
            && index > here + WORTHWHILE_BITS
        {
            let end = self.end_of_bodies(index);
            self.block.seek(end.unwrap_or(here).max(here));
        }
    }

    /// The position after the last body, or `None` unless the index leads to one.
    fn end_of_bodies(&mut self, index: u64) -> Option<u64> {
        // A file may state its index's place again and again.
        let rest = self.block.bits().rest();
        self.block.budget.charge(rest.len()).ok()?;
        let index = self.block_at(index, block_id::VALUE_NAMES)?;
        let (mut index, mut last) = (self.enter_at(index), LastBody { offset: 0 });
        while index.next_with(&mut last).ok()?.is_some() {}
        self.block_at(self.position_of(last.offset)?, block_id::FUNCTION_BODY)?;
        Some(self.block.bits().position())
    }

    fn block_at(&mut self, position: u64, id: u64) -> Option<BlockAt<'a>> {
        self.block.block_at(position).filter(|block| block.id == id)
    }

    /// Offsets count 32-bit words, from one before the module's identification.
    fn position_of(&self, offset: u64) -> Option<u64> {
        offset
            .checked_sub(1)?
            .checked_mul(32)?
            .checked_add(self.start)
    }

    fn locate(&self, id: u64) -> Option<BlockAt<'a>> {
        self.blocks.iter().copied().find(|block| block.id == id)
    }

    pub(super) fn enter(&self, id: u64) -> Option<Block<'a>> {
        Some(self.enter_at(self.locate(id)?))
    }

    fn enter_at(&self, block: BlockAt<'a>) -> Block<'a> {
        match &self.info {
            Some(info) => info.enter(block, self.block.budget),
            None => Block::enter(block, self.block.budget),
        }
    }

    pub(super) fn budget(&self) -> &'a Budget {
        self.block.budget
    }

    pub(super) fn is_thin(&self) -> bool {
        self.locate(block_id::THIN_SUMMARY).is_some()
    }

    /// Whether it is only the summary that a thin link reads.
    pub(super) fn is_summary_only(&self) -> bool {
        self.is_thin() && self.locate(block_id::TYPES).is_none()
    }

    pub(super) fn triple(&self) -> Result<Vec<u8>> {
        self.string(self.triple)
    }

    pub(super) fn data_layout(&self) -> Result<Vec<u8>> {
        self.string(self.data_layout)
    }

    pub(super) fn assembly(&self) -> Result<Vec<u8>> {
        self.string(self.assembly)
    }

    fn string(&self, record: Option<Record>) -> Result<Vec<u8>> {
        let operands = record
            .map(|record| self.block.operands(record))
            .transpose()?;
        Ok(operands.map(Operands::into_bytes).unwrap_or_default())
    }

    /// The names of the functions that have a body.
    pub(super) fn defined_names(&self) -> impl Iterator<Item = &'a [u8]> {
        let globals = self.globals.iter();
        let defined = globals.filter(|global| matches!(global.form, Form::Definition(_)));
        defined.map(|global| self.names.name(global))
    }

    /// `at` is where the module was read from.
    pub(super) fn symbols(&self, at: &ModuleAt<'a>) -> Result<Vec<Global<'a>>> {
        let mut collector = SymbolCollector {
            names: self.names.bytes,
            budget: self.block.budget,
            comdats: Vec::new(),
            globals: Vec::new(),
        };
        let mut block = Block::enter(at.block, self.block.budget);
        while block.next_with(&mut collector)?.is_some() {}
        Ok(collector.globals)
    }
}

struct LastBody {
    offset: u64,
}

impl<'a> Visitor<'a> for LastBody {
    #[inline(always)]
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        const FUNCTION_OFFSET: u32 = 3;
        if code == FUNCTION_OFFSET {
            let [_value, offset] = operands.require()?;
            self.offset = self.offset.max(offset);
        }
        Ok(())
    }
}
