//! Attribute lists, and the groups that they consist of: one for the function, one for its result
//! and one for each parameter.

use foldhash::{HashMap, HashMapExt};

use super::attribute_group::{self, Passing};
use super::block::{Block, Entry, Record, Visitor};
use super::module::Module;
use super::operands::Fields;
use super::{USUAL_COUNT, block_id, narrow};
use crate::budget::Budget;
use crate::context::Memos;
use crate::error::{Result, bail};
use crate::ir::attributes::FunctionAttributes;

const LIST: u32 = 2;
const GROUP: u32 = 3;
const FUNCTION_SLOT: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
enum Group {
    /// A position in [`Groups::of_functions`].
    Function(usize),
    /// Its slot is 0 for the result, or a parameter counted from 1.
    Value { slot: u64, record: Record },
}

pub(super) struct AttributeTables<'a> {
    lists: Lists<'a>,
    groups: Groups<'a>,
}

impl<'a> AttributeTables<'a> {
    pub(super) fn new(module: &Module<'a>) -> Result<Self> {
        Ok(Self {
            lists: Lists::read(module.enter(block_id::ATTRIBUTE_LISTS))?,
            groups: Groups {
                block: module.enter(block_id::ATTRIBUTE_GROUPS),
                passed: HashMap::with_capacity(USUAL_COUNT),
                of_functions: Vec::with_capacity(USUAL_COUNT),
            },
        })
    }

    /// Which of the groups that describe functions a list has, as a position for [`Self::function`].
    #[inline]
    pub(super) fn function_in(&mut self, list: u32, memos: &mut Memos) -> Result<Option<usize>> {
        // LLVM puts that group first.
        if let Some(first) = self.lists.get(list)?.and_then(|list| list.first)
            && let Group::Function(at) = self.groups.get(first, memos)?
        {
            return Ok(Some(at));
        }
        for number in self.lists.members(list)? {
            if let Group::Function(at) = self.groups.get(number, memos)? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    pub(super) fn function(&self, position: usize) -> &FunctionAttributes {
        &self.groups.of_functions[position]
    }

    /// All groups that describe functions or calls.
    pub(super) fn of_all_functions(&mut self, memos: &mut Memos) -> Result<&[FunctionAttributes]> {
        while self.groups.pass_next(memos)? {}
        Ok(&self.groups.of_functions)
    }

    /// How each of a function's `count` parameters is passed.
    pub(super) fn passing(
        &mut self,
        list: u32,
        count: usize,
        memos: &mut Memos,
    ) -> Result<Vec<Passing>> {
        let mut parameters = vec![Passing::default(); count];
        for number in self.lists.members(list)? {
            if let Group::Value { slot, record } = self.groups.get(number, memos)?
                && let Some(position) = slot.checked_sub(1)
                && let Some(passing) = parameters.get_mut(narrow(position) as usize)
                && let Some(block) = &self.groups.block
            {
                let mut operands = block.operands(record)?;
                let [_number, _slot] = operands.require()?;
                passing.update(&mut operands)?;
            }
        }
        Ok(parameters)
    }
}

struct Lists<'a> {
    block: Option<Block<'a>>,
    all: Vec<List>,
}

#[derive(Clone, Copy)]
struct List {
    /// The number of its first group.
    first: Option<u32>,
    record: Record,
}

impl<'a> Lists<'a> {
    fn read(mut block: Option<Block<'a>>) -> Result<Self> {
        let (mut all, mut first) = (Vec::with_capacity(USUAL_COUNT), FirstOperand(None));
        while let Some(block) = &mut block
            && let Some(entry) = block.next_with(&mut first)?
        {
            if let Entry::Record(record @ Record { code: LIST, .. }) = entry {
                block.budget.charge_for::<List>(1)?;
                let first = first.0.map(narrow);
                all.push(List { first, record });
            }
        }
        Ok(Self { block, all })
    }

    /// Lists count from 1, and 0 is the empty one.
    fn get(&self, list: u32) -> Result<Option<List>> {
        match list.checked_sub(1).map(|at| self.all.get(at as usize)) {
            Some(None) => bail!("invalid bitcode: attribute list {list} is not defined"),
            found => Ok(found.flatten().copied()),
        }
    }

    /// The numbers of a list's groups.
    fn members(&self, list: u32) -> Result<impl Iterator<Item = u32>> {
        let found = self.block.as_ref().zip(self.get(list)?);
        let operands = found.map(|(block, list)| block.operands(list.record));
        Ok(operands.transpose()?.into_iter().flatten().map(narrow))
    }
}

struct FirstOperand(Option<u64>);

impl<'a> Visitor<'a> for FirstOperand {
    #[inline(always)]
    fn visit(&mut self, _: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        self.0 = operands.next();
        Ok(())
    }
}

/// Finds groups by number, and reads their block only as far as that takes.
struct Groups<'a> {
    block: Option<Block<'a>>,
    passed: HashMap<u32, Group>,
    /// These groups are decoded on the way: recognising their strings is quicker than finding where they end.
    of_functions: Vec<FunctionAttributes>,
}

impl Groups<'_> {
    #[inline]
    fn get(&mut self, number: u32, memos: &mut Memos) -> Result<Group> {
        loop {
            if let Some(group) = self.passed.get(&number) {
                return Ok(*group);
            }
            if !self.pass_next(memos)? {
                bail!("invalid bitcode: attribute group {number} is not defined");
            }
        }
    }

    /// Passes the block's next entry, if it has one.
    fn pass_next(&mut self, memos: &mut Memos) -> Result<bool> {
        let Some(block) = &mut self.block else {
            return Ok(false);
        };
        let position = self.of_functions.len();
        let mut next = NextGroup {
            heading: None,
            of_functions: &mut self.of_functions,
            memos,
            budget: block.budget,
        };
        let entry = block.next_with(&mut next)?;
        if let (&Some(Entry::Record(record)), Some([number, slot])) = (&entry, next.heading) {
            block.budget.charge_for::<(u32, Group)>(1)?;
            self.passed.entry(narrow(number)).or_insert(match slot {
                FUNCTION_SLOT => Group::Function(position),
                _ => Group::Value { slot, record },
            });
        }
        Ok(entry.is_some())
    }
}

struct NextGroup<'v> {
    /// Its number and its slot.
    heading: Option<[u64; 2]>,
    of_functions: &'v mut Vec<FunctionAttributes>,
    memos: &'v mut Memos,
    budget: &'v Budget,
}

impl<'a> Visitor<'a> for NextGroup<'_> {
    #[inline(always)]
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        if code == GROUP
            && let [_, FUNCTION_SLOT] = self.heading.insert(operands.require()?)
        {
            let (known, strings) = (&mut self.memos.known_strings, &mut self.memos.strings);
            let attributes = attribute_group::of_function(operands, known, strings, self.budget)?;
            self.of_functions.push(attributes);
        }
        Ok(())
    }
}
