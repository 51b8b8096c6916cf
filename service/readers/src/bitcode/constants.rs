//! The module's constants, whose numbers follow those of its global values.

use super::block_id;
use super::module::Module;
use super::operands::Fields;
use super::table::{Role, Table};
use crate::error::Result;

const SET_TYPE: u32 = 1;
const ZERO: u32 = 2;
const INTEGER: u32 = 4;
const FLOAT: u32 = 6;
const CAST: u32 = 11;

pub(super) struct Constants<'a> {
    table: Table<'a>,
    first: u64,
}

impl<'a> Constants<'a> {
    pub(super) fn new(module: &Module<'a>) -> Self {
        let role_of = |code| match code {
            SET_TYPE => Role::Other,
            _ => Role::Entry,
        };
        Self {
            table: Table::new(module.enter(block_id::CONSTANTS), "constant", role_of),
            first: module.globals.len() as u64,
        }
    }

    /// The bits of a number; an integer is sign-extended.
    pub(super) fn bits(&mut self, value: u64) -> Result<Option<u64>> {
        let Some(number) = value.checked_sub(self.first) else {
            return Ok(None);
        };
        let (code, mut operands) = self.table.get(number)?;
        // The lowest bit is the sign. A negative zero stands for the least value.
        Ok(match (code, operands.next()) {
            (ZERO, _) => Some(0),
            (FLOAT, bits) => bits,
            (INTEGER, Some(1)) => Some(1 << 63),
            (INTEGER, Some(coded)) if coded % 2 == 1 => Some((coded >> 1).wrapping_neg()),
            (INTEGER, Some(coded)) => Some(coded >> 1),
            _ => None,
        })
    }

    /// What `value` is a cast of, as it may be with typed pointers; otherwise `value` itself.
    pub(super) fn without_cast(&mut self, value: u64) -> Result<u64> {
        if let Some(number) = value.checked_sub(self.first)
            && let (CAST, mut operands) = self.table.get(number)?
        {
            let [_operation, _type, operand] = operands.require()?;
            return Ok(operand);
        }
        Ok(value)
    }
}
