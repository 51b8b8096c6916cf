//! Offsets that are stored as the differences between them.

use super::USUAL_COUNT;
use super::operands::Run;
use crate::budget::Budget;
use crate::error::Result;

/// The running sums of an array, worked out only as far as they are asked for.
pub(super) struct Sums<'a> {
    /// Begins with 0, the sum of no values.
    known: Vec<u64>,
    rest: Run<'a>,
}

impl<'a> Sums<'a> {
    pub(super) fn new(values: Run<'a>) -> Self {
        let mut known = Vec::with_capacity(4 * USUAL_COUNT);
        known.push(0);
        Self {
            known,
            rest: values,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.known.len() - 1 + self.rest.left
    }

    /// The sums of the values before `index`, and up to and including it.
    pub(super) fn around(&mut self, index: usize, budget: &Budget) -> Result<Option<(u64, u64)>> {
        if index >= self.len() {
            return Ok(None);
        }
        let known = self.known.len();
        if let Some(missing @ 1..) = (index + 2).checked_sub(known) {
            budget.charge_for::<u64>(missing)?;
            self.rest.read_into(missing, &mut self.known);
            let mut sum = self.known[known - 1];
            for value in &mut self.known[known..] {
                sum = sum.wrapping_add(*value);
                *value = sum;
            }
        }
        Ok(Some((self.known[index], self.known[index + 1])))
    }
}
