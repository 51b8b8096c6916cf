//! Blocks whose records are numbered in order: types and constants.

use super::USUAL_COUNT;
use super::block::{Block, Record};
use super::operands::Operands;
use crate::error::{Result, bail};

pub(super) enum Role {
    /// It takes the next number.
    Entry,
    /// It names the entry after it.
    Name,
    Other,
}

/// Finds entries by number, and reads the block only as far as that takes.
pub(super) struct Table<'a> {
    block: Option<Block<'a>>,
    /// What an entry is, for errors.
    noun: &'static str,
    role_of: fn(u32) -> Role,
    entries: Vec<Record>,
    /// Each with the number of the entry after it.
    names: Vec<(u64, Record)>,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        block: Option<Block<'a>>,
        noun: &'static str,
        role_of: fn(u32) -> Role,
    ) -> Self {
        Self {
            block,
            noun,
            role_of,
            entries: Vec::with_capacity(USUAL_COUNT),
            names: Vec::new(),
        }
    }

    /// The entry's code and operands.
    pub(super) fn get(&mut self, number: u64) -> Result<(u32, Operands<'_, 'a>)> {
        while self.entries.len() as u64 <= number {
            let Some(block) = &mut self.block else { break };
            let Some(record) = block.next_record()? else {
                break;
            };
            block.budget.charge_for::<Record>(1)?;
            match (self.role_of)(record.code) {
                Role::Entry => self.entries.push(record),
                Role::Name => self.names.push((self.entries.len() as u64, record)),
                Role::Other => {}
            }
        }
        let entry = usize::try_from(number).ok();
        match (&self.block, entry.and_then(|entry| self.entries.get(entry))) {
            (Some(block), Some(&record)) => Ok((record.code, block.operands(record)?)),
            _ => bail!("invalid bitcode: {} {number} is not defined", self.noun),
        }
    }

    /// The name of an entry that has been read.
    pub(super) fn name(&self, number: u64) -> Result<Option<Vec<u8>>> {
        let position = self.names.binary_search_by_key(&number, |(next, _)| *next);
        let (Some(block), Ok(position)) = (&self.block, position) else {
            return Ok(None);
        };
        Ok(Some(block.operands(self.names[position].1)?.into_bytes()))
    }
}
