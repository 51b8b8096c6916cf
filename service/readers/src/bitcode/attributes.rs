//! Attribute lists, and the groups that they consist of: one for the function, one for its result
//! and one for each parameter.

use foldhash::{HashMap, HashMapExt};

use super::abbreviation::Operands;
use super::block::{Block, Record};
use super::module::Module;
use super::table::{Role, Table};
use super::{USUAL_COUNT, block_id};
use crate::Context;
use crate::budget::Budget;
use crate::error::{ReadError, Result, bail};
use crate::ir::attributes::{AttributeList, FunctionAttributes, Keyword};
use crate::memo::Strings;

const LIST: u32 = 2;
const GROUP: u32 = 3;
const FUNCTION_SLOT: u64 = u32::MAX as u64;

const ALIGN: u64 = 1;
const ALWAYS_INLINE: u64 = 2;
const NO_INLINE: u64 = 14;
const OPTIMIZE_NONE: u64 = 37;
const STRICT_FP: u64 = 54;
const BY_REF: u64 = 69;

#[derive(Clone, Copy)]
struct Group {
    /// What it describes: [`FUNCTION_SLOT`], 0 for the result, or a parameter counted from 1.
    slot: u64,
    record: Record,
}

/// A parameter's `byref` type and its alignment.
#[derive(Clone, Copy, Default)]
pub(super) struct Passing {
    pub(super) referent: Option<u64>,
    pub(super) align: Option<u64>,
}

pub(super) struct AttributeTables<'a> {
    lists: Table<'a>,
    pub(super) groups: Groups<'a>,
}

impl<'a> AttributeTables<'a> {
    pub(super) fn new(module: &Module<'a>) -> Self {
        let lists = module.enter(block_id::ATTRIBUTE_LISTS);
        let role_of = |code| {
            if code == LIST {
                Role::Entry
            } else {
                Role::Other
            }
        };
        Self {
            lists: Table::new(lists, "attribute list", role_of),
            groups: Groups {
                block: module.enter(block_id::ATTRIBUTE_GROUPS),
                passed: HashMap::with_capacity(USUAL_COUNT),
            },
        }
    }

    /// The number of the group in a list that describes the function itself.
    pub(super) fn function_group(&mut self, list: u64) -> Result<Option<u64>> {
        for number in members(&mut self.lists, list)? {
            if self.groups.get(number)?.slot == FUNCTION_SLOT {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// How each of a function's `count` parameters is passed.
    pub(super) fn passing(
        &mut self,
        list: u64,
        count: usize,
        budget: &Budget,
    ) -> Result<Vec<Passing>> {
        let mut parameters = vec![Passing::default(); count];
        for number in members(&mut self.lists, list)? {
            let group = self.groups.get(number)?;
            let position = group.slot.checked_sub(1).and_then(|at| at.try_into().ok());
            let Some(passing) = position.and_then(|at: usize| parameters.get_mut(at)) else {
                continue;
            };
            let values = self.groups.attributes_of(group)?.into_values(budget)?;
            each_attribute(&values, |attribute| match attribute {
                Attribute::Valued(BY_REF, referent) => passing.referent = Some(referent),
                Attribute::Valued(ALIGN, bytes) => passing.align = Some(bytes),
                _ => {}
            })?;
        }
        Ok(parameters)
    }
}

/// The numbers of a list's groups. Lists count from 1, and 0 is the empty one.
fn members(lists: &mut Table, list: u64) -> Result<impl Iterator<Item = u64>> {
    let found = list.checked_sub(1).map(|at| lists.get(at)).transpose()?;
    Ok(found.into_iter().flat_map(|(_, numbers)| numbers))
}

/// Finds groups by number, and reads their block only as far as that takes.
pub(super) struct Groups<'a> {
    block: Option<Block<'a>>,
    passed: HashMap<u64, Group>,
}

impl<'a> Groups<'a> {
    /// The numbers of all groups that describe functions or calls, in order.
    pub(super) fn of_functions(&mut self) -> Result<Vec<u64>> {
        while self.pass_next()? {}
        let groups = self
            .passed
            .iter()
            .filter(|(_, it)| it.slot == FUNCTION_SLOT);
        let mut numbers: Vec<u64> = groups.map(|(number, _)| *number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Decodes a group, unless an earlier one had the same bits. Most of a small module is its
    /// feature strings, and most modules of a build repeat them.
    pub(super) fn decode(
        &mut self,
        number: u64,
        context: &mut Context,
    ) -> Result<FunctionAttributes> {
        let (group, memos) = (self.get(number)?, &mut *context.memos);
        let operands = self.attributes_of(group)?;
        let Some(run) = operands.as_vbr6() else {
            return function_attributes(&operands.into_values(context.budget)?, &mut memos.strings);
        };
        memos.key.clear();
        memos.key.extend(run.left.to_le_bytes());
        run.bits.copy_until(group.record.end, &mut memos.key);
        if let Some(known) = memos.attribute_groups.get(&memos.key) {
            // The same price as for decoding it.
            context.budget.charge_for::<u64>(run.left)?;
            return Ok(known);
        }
        let values = operands.into_values(context.budget)?;
        let decoded = function_attributes(&values, &mut memos.strings)?;
        Ok(memos.attribute_groups.keep(&memos.key, decoded))
    }

    fn get(&mut self, number: u64) -> Result<Group> {
        loop {
            if let Some(group) = self.passed.get(&number) {
                return Ok(*group);
            }
            if !self.pass_next()? {
                bail!("invalid bitcode: attribute group {number} is not defined");
            }
        }
    }

    /// Notes the block's next group, if it has one.
    fn pass_next(&mut self) -> Result<bool> {
        let Some(block) = &mut self.block else {
            return Ok(false);
        };
        let Some(record) = block.find(GROUP)? else {
            return Ok(false);
        };
        let [number, slot] = block.operands(record)?.require()?;
        block.budget.charge_for::<Group>(1)?;
        self.passed.entry(number).or_insert(Group { slot, record });
        Ok(true)
    }

    fn attributes_of(&self, group: Group) -> Result<Operands<'_, 'a>> {
        let block = self.block.as_ref().ok_or_else(malformed)?;
        let mut operands = block.operands(group.record)?;
        let [_number, _slot] = operands.require()?;
        Ok(operands)
    }
}

fn function_attributes(values: &[u64], strings: &mut Strings) -> Result<FunctionAttributes> {
    let mut list = AttributeList::default();
    let mut intern = |text: &[u64]| {
        let bytes: Vec<u8> = text.iter().map(|&byte| byte as u8).collect();
        strings.intern(&bytes)
    };
    each_attribute(values, |attribute| match attribute {
        Attribute::String(key, value) => list.add_string(intern(key), intern(value)),
        Attribute::Plain(NO_INLINE) => list.add_keyword(Keyword::NoInline),
        Attribute::Plain(OPTIMIZE_NONE) => list.add_keyword(Keyword::OptNone),
        Attribute::Plain(ALWAYS_INLINE) => list.add_keyword(Keyword::AlwaysInline),
        Attribute::Plain(STRICT_FP) => list.add_keyword(Keyword::StrictFp),
        _ => {}
    })?;
    Ok(list.finish())
}

enum Attribute<'v> {
    Plain(u64),
    /// With a number or a type.
    Valued(u64, u64),
    String(&'v [u64], &'v [u64]),
}

fn each_attribute<'v>(mut values: &'v [u64], mut visit: impl FnMut(Attribute<'v>)) -> Result<()> {
    while !values.is_empty() {
        let attribute;
        (attribute, values) = split_attribute(values).ok_or_else(malformed)?;
        visit(attribute);
    }
    Ok(())
}

/// The first attribute, which begins with a number for its form, and the values after it.
fn split_attribute(values: &[u64]) -> Option<(Attribute<'_>, &[u64])> {
    Some(match *values {
        [0 | 5, kind, ref rest @ ..] => (Attribute::Plain(kind), rest),
        [1 | 6, kind, value, ref rest @ ..] => (Attribute::Valued(kind, value), rest),
        [3, ref rest @ ..] => {
            let (key, rest) = split_string(rest)?;
            (Attribute::String(key, &[]), rest)
        }
        [4, ref rest @ ..] => {
            let (key, rest) = split_string(rest)?;
            let (value, rest) = split_string(rest)?;
            (Attribute::String(key, value), rest)
        }
        [7, kind, bits, ref rest @ ..] => (Attribute::Plain(kind), after_range(bits, rest)?),
        [8, kind, count, bits, ref rest @ ..] => {
            let rest = (0..count).try_fold(rest, |rest, _| after_range(bits, rest))?;
            (Attribute::Plain(kind), rest)
        }
        _ => return None,
    })
}

fn split_string(values: &[u64]) -> Option<(&[u64], &[u64])> {
    let length = values.iter().position(|&value| value == 0)?;
    Some((&values[..length], &values[length + 1..]))
}

/// A range is its two bounds. Wide ones come after a value that packs how many words each takes.
fn after_range(bits: u64, values: &[u64]) -> Option<&[u64]> {
    if bits <= 64 {
        return values.get(2..);
    }
    let (words, rest) = values.split_first()?;
    rest.get(usize::try_from((words >> 32) + (words & 0xffff_ffff)).ok()?..)
}

fn malformed() -> ReadError {
    ReadError::new("invalid bitcode: an attribute is malformed or of an unknown form")
}
