//! Offsets that are stored as the differences between them.

use super::abbreviation::Run;
use crate::budget::Budget;
use crate::error::Result;

/// The running sums of an array, worked out only as far as they are asked for.
pub(super) struct Sums<'a> {
    /// The position of, and the sum before, every [`Self::STRIDE`]th value.
    marks: Vec<(u64, u64)>,
    values: Run<'a>,
}

impl<'a> Sums<'a> {
    const STRIDE: usize = 16;

    pub(super) fn new(values: Run<'a>) -> Self {
        let marks = vec![(values.bits.position(), 0)];
        Self { marks, values }
    }

    pub(super) fn len(&self) -> usize {
        self.values.left
    }

    /// The sums of the values before `index`, and up to and including it.
    pub(super) fn around(&mut self, index: usize, budget: &Budget) -> Result<Option<(u64, u64)>> {
        if index >= self.len() {
            return Ok(None);
        }
        let mark = index / Self::STRIDE;
        while self.marks.len() <= mark {
            let (rest, sum) = self.after(self.marks.len() - 1, Self::STRIDE);
            self.marks.push((rest.bits.position(), sum));
        }
        let (mut rest, before) = self.after(mark, index % Self::STRIDE);
        let sums = rest
            .next()
            .map(|value| (before, before.wrapping_add(value)));
        // A value may be padded to any length.
        budget.charge((rest.bits.position() - self.marks[mark].0) as usize / 8)?;
        Ok(sums)
    }

    /// The rest of the array and the sum before it, `count` values after a mark.
    fn after(&self, mark: usize, count: usize) -> (Run<'a>, u64) {
        let (position, sum) = self.marks[mark];
        let bits = self.values.bits.at(position);
        let mut rest = Run {
            bits,
            ..self.values
        };
        let sum = rest.by_ref().take(count).fold(sum, u64::wrapping_add);
        (rest, sum)
    }
}
