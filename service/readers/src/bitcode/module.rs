//! One pass over a module's own records. Its inner blocks are only located.

use std::sync::Arc;

use super::abbreviation::Operands;
use super::block::{Block, BlockAt, BlockInfo, Entry, Record};
use super::container::ModuleAt;
use super::{USUAL_COUNT, block_id};
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::ir::symbols::{Global, GlobalKind, Linkage};
use crate::memo::Memos;

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASSEMBLY: u32 = 4;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const INDEX_OFFSET: u32 = 13;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;

pub(super) struct Definition<'a> {
    pub(super) name: &'a [u8],
    /// Its number among the module's values.
    pub(super) value: u64,
    pub(super) signature: u64,
    pub(super) convention: u64,
    /// Counted from 1; 0 for none.
    pub(super) attribute_list: u64,
    pub(super) linkage: Linkage,
    pub(super) in_comdat: bool,
}

pub(super) struct Module<'a> {
    block: Block<'a>,
    names: &'a [u8],
    start: u64,
    /// The position of the block that says where each function body begins.
    body_index: Option<u64>,
    info: Option<Arc<BlockInfo>>,
    /// The first block of each kind that is of interest.
    blocks: Vec<BlockAt<'a>>,
    triple: Option<Record>,
    data_layout: Option<Record>,
    assembly: Option<Record>,
    /// Variables, functions, aliases and ifuncs. They take the first value numbers, in this order.
    globals: Vec<Record>,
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
            globals: Vec::with_capacity(USUAL_COUNT),
        };
        while let Some(entry) = module.block.next()? {
            match entry {
                Entry::Record(record) => module.note_record(record)?,
                Entry::Block(block) => module.note_block(block, memos)?,
            }
        }
        Ok(module)
    }

    fn note_record(&mut self, record: Record) -> Result<()> {
        match record.code {
            VERSION => match self.block.operands(record)?.require()? {
                [2] => {}
                [version] => bail!("version {version} of bitcode modules is not supported"),
            },
            INDEX_OFFSET => {
                let [offset] = self.block.operands(record)?.require()?;
                self.body_index = self.position_of(offset);
            }
            TRIPLE => self.triple = Some(record),
            DATA_LAYOUT => self.data_layout = Some(record),
            ASSEMBLY => self.assembly = Some(record),
            VARIABLE | FUNCTION | ALIAS | IFUNC => {
                self.block.budget.charge_for::<Definition>(1)?;
                self.globals.push(record);
            }
            _ => {}
        }
        Ok(())
    }

    fn note_block(&mut self, block: BlockAt<'a>, memos: &mut Memos) -> Result<()> {
        use block_id::*;
        match block.id {
            BLOCK_INFO => self.info = Some(BlockInfo::read(block, memos)?),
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

    /// `None` unless the index leads to a body.
    fn end_of_bodies(&mut self, index: u64) -> Option<u64> {
        const FUNCTION_OFFSET: u32 = 3;
        // A file may state its index's place again and again.
        let rest = self.block.bits().rest();
        self.block.budget.charge(rest.len()).ok()?;
        let index = self.block_at(index, block_id::VALUE_NAMES)?;
        let (mut index, mut last) = (self.enter_at(index), 0);
        while let Some(record) = index.find(FUNCTION_OFFSET).ok()? {
            let [_value, offset] = index.operands(record).ok()?.require().ok()?;
            last = last.max(offset);
        }
        self.block_at(self.position_of(last)?, block_id::FUNCTION_BODY)?;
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

    pub(super) fn is_thin(&self) -> bool {
        self.locate(block_id::THIN_SUMMARY).is_some()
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

    pub(super) fn names_size(&self) -> usize {
        self.names.len()
    }

    pub(super) fn global_count(&self) -> u64 {
        self.globals.len() as u64
    }

    pub(super) fn globals(&self) -> Result<Vec<Global<'a>>> {
        let global = |record: &Record| {
            let mut operands = self.block.operands(*record)?;
            let [offset, size, _, _, third, linkage_code] = operands.require()?;
            let (kind, is_declaration) = match record.code {
                FUNCTION => (GlobalKind::Function, third != 0),
                // The operand is the initialiser.
                VARIABLE => (GlobalKind::Variable, third == 0),
                ALIAS => (GlobalKind::Alias, false),
                _ => (GlobalKind::Ifunc, false),
            };
            Ok(Global {
                name: self.name(offset, size)?.into(),
                kind,
                linkage: linkage(linkage_code),
                is_declaration,
            })
        };
        self.globals.iter().map(global).collect()
    }

    /// The functions that have a body.
    pub(super) fn definitions(&self) -> impl Iterator<Item = Result<Definition<'a>>> {
        let functions = (0..)
            .zip(&self.globals)
            .filter(|(_, it)| it.code == FUNCTION);
        functions.filter_map(|(value, record)| self.definition(value, *record).transpose())
    }

    fn definition(&self, value: u64, record: Record) -> Result<Option<Definition<'a>>> {
        let mut operands = self.block.operands(record)?;
        let [offset, size, signature, convention, is_declaration] = operands.require()?;
        if is_declaration != 0 {
            return Ok(None);
        }
        let [linkage_code, attribute_list] = operands.require()?;
        operands.pass(7);
        let [comdat] = operands.require()?;
        Ok(Some(Definition {
            name: self.name(offset, size)?,
            value,
            signature,
            convention,
            attribute_list,
            linkage: linkage(linkage_code),
            in_comdat: comdat != 0,
        }))
    }

    /// The values that ifuncs name as their resolvers.
    pub(super) fn resolvers(&self) -> impl Iterator<Item = Result<u64>> {
        let ifuncs = self.globals.iter().filter(|record| record.code == IFUNC);
        ifuncs.map(|record| {
            let [.., resolver] = self.block.operands(*record)?.require::<5>()?;
            Ok(resolver)
        })
    }

    fn name(&self, offset: u64, size: u64) -> Result<&'a [u8]> {
        let Some(name) = super::slice(self.names, offset, size) else {
            bail!("invalid bitcode: a name lies outside the string table");
        };
        self.block.budget.charge(name.len())?;
        Ok(name)
    }
}

fn linkage(code: u64) -> Linkage {
    match code {
        3 | 9 | 13 | 14 => Linkage::Local,
        1 | 4 | 7 | 10 | 11 | 16..=19 => Linkage::Weak,
        8 => Linkage::Common,
        12 => Linkage::AvailableExternally,
        _ => Linkage::External,
    }
}
