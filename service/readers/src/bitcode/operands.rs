//! The operands of a record.

use std::slice;

use super::bits::Bits;
use super::scalar::{Scalar, Tail};
use crate::budget::Budget;
use crate::error::{ReadError, Result};

/// Operands that are yet to be read. Code that runs for every record is generic over this, so that
/// it is compiled apart for [`Plain`], which fits in registers.
pub(super) trait Fields<'a>: Iterator<Item = u64> {
    /// The next `N` operands, which the record must have.
    fn require<const N: usize>(&mut self) -> Result<[u64; N]>;

    /// Passes over up to `count` operands.
    fn pass(&mut self, count: usize);

    /// Appends the operands before the next zero, which the record must have, as bytes.
    fn read_string(&mut self, text: &mut Vec<u8>) -> Result<()>;

    fn as_plain(&mut self) -> Option<&mut Plain<'a>>;
}

/// The operands of a record without an abbreviation: all are VBR6 values.
#[derive(Clone, Copy)]
pub(super) struct Plain<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) left: usize,
}

impl<'a> Plain<'a> {
    /// The operands whose count comes next in `bits`.
    #[inline(always)]
    pub(super) fn at(mut bits: Bits<'a>) -> Result<Self> {
        let left = bits.count(6)?;
        Ok(Self { bits, left })
    }

    /// The cursor after the record.
    #[inline(always)]
    pub(super) fn into_end(mut self) -> Result<Bits<'a>> {
        self.bits.skip_vbr6(self.left);
        self.bits.check()?;
        Ok(self.bits)
    }
}

impl Iterator for Plain<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        Some(self.bits.vbr6())
    }
}

impl<'a> Fields<'a> for Plain<'a> {
    #[inline(always)]
    fn require<const N: usize>(&mut self) -> Result<[u64; N]> {
        let Some(left) = self.left.checked_sub(N) else {
            return Err(too_short(self.bits));
        };
        self.left = left;
        Ok(self.bits.several_vbr6())
    }

    #[inline(always)]
    fn pass(&mut self, count: usize) {
        let count = count.min(self.left);
        self.bits.skip_vbr6(count);
        self.left -= count;
    }

    fn read_string(&mut self, text: &mut Vec<u8>) -> Result<()> {
        loop {
            self.left -= self.bits.read_letters(self.left, text);
            match self.require()? {
                [0] => return Ok(()),
                [value] => text.push(value as u8),
            }
        }
    }

    #[inline(always)]
    fn as_plain(&mut self) -> Option<&mut Self> {
        Some(self)
    }
}

/// Values of one form: an array, or the bytes of a blob.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) element: Scalar,
    pub(super) left: usize,
}

impl Run<'_> {
    /// Appends the next `count` values, or as many as there are.
    pub(super) fn read_into(&mut self, count: usize, values: &mut Vec<u64>) {
        if self.element == Scalar::Vbr(6) {
            let count = count.min(self.left);
            self.left -= count;
            self.bits.read_vbr6(count, values);
        } else {
            values.extend(self.take(count));
        }
    }
}

impl Iterator for Run<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        Some(self.element.read(&mut self.bits))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

/// The operands of any record.
pub(super) struct Operands<'s, 'a> {
    scalars: slice::Iter<'s, Scalar>,
    /// `None` once `run` has taken its place.
    tail: Tail,
    run: Run<'a>,
    is_blob: bool,
}

impl<'a> From<Plain<'a>> for Operands<'_, 'a> {
    #[inline(always)]
    fn from(Plain { bits, left }: Plain<'a>) -> Self {
        let mut operands = Self::abbreviated(&[], Tail::None, bits);
        (operands.run.element, operands.run.left) = (Scalar::Vbr(6), left);
        operands
    }
}

impl<'s, 'a> Operands<'s, 'a> {
    #[inline(always)]
    pub(super) fn abbreviated(scalars: &'s [Scalar], tail: Tail, bits: Bits<'a>) -> Self {
        Self {
            scalars: scalars.iter(),
            tail,
            run: Run {
                bits,
                element: Scalar::Char6,
                left: 0,
            },
            is_blob: matches!(tail, Tail::Blob),
        }
    }

    /// How many operands come before any array or blob.
    pub(super) fn scalars_left(&self) -> usize {
        self.scalars.len()
    }

    /// Reads the length of the tail, which must come next.
    #[inline(always)]
    fn begin_tail(&mut self) -> Result<()> {
        let run = &mut self.run;
        match std::mem::replace(&mut self.tail, Tail::None) {
            Tail::None => {}
            Tail::Array(element) => {
                run.left = run.bits.count(element.least_width())?;
                run.element = element;
            }
            Tail::Blob => {
                run.left = run.bits.count(8)?;
                run.element = Scalar::Fixed(8);
                run.bits.align_to_word();
            }
        }
        Ok(())
    }

    /// The tail, or as much as is left of it; scalars before it are passed over.
    #[inline(always)]
    pub(super) fn into_tail(mut self) -> Result<Run<'a>> {
        for scalar in &mut self.scalars {
            scalar.read(&mut self.run.bits);
        }
        self.begin_tail()?;
        Ok(self.run)
    }

    pub(super) fn into_blob(self) -> Result<&'a [u8]> {
        let is_blob = self.is_blob;
        let run = self.into_tail()?;
        let blob = run.bits.rest().get(..run.left).filter(|_| is_blob);
        blob.ok_or_else(|| run.bits.damaged("a record lacks its blob"))
    }

    /// The cursor after the record.
    #[inline(always)]
    pub(super) fn into_end(self) -> Result<Bits<'a>> {
        let is_blob = self.is_blob;
        let mut run = self.into_tail()?;
        match run.element {
            Scalar::Vbr(6) => run.bits.skip_vbr6(run.left),
            Scalar::Vbr(_) => run.by_ref().for_each(drop),
            element => (run.bits).skip(run.left as u64 * u64::from(element.least_width())),
        }
        if is_blob {
            run.bits.align_to_word();
        }
        run.bits.check()?;
        Ok(run.bits)
    }

    /// The remaining operands, paid for first: each may take a single bit in the file.
    pub(super) fn into_values(mut self, budget: &Budget) -> Result<Vec<u64>> {
        let scalars = self.scalars_left();
        let mut values: Vec<u64> = self.by_ref().take(scalars).collect();
        let mut tail = self.into_tail()?;
        budget.charge_for::<u64>(scalars + tail.left)?;
        tail.read_into(tail.left, &mut values);
        Ok(values)
    }

    /// The remaining operands as the bytes of a string.
    pub(super) fn into_bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Some(value) = self.next() {
            bytes.reserve(1 + self.run.left);
            bytes.push(value as u8);
            let run = self.run;
            bytes.extend(run.map(|value| value as u8));
            self.run.left = 0;
        }
        bytes
    }
}

impl Iterator for Operands<'_, '_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        if let Some(scalar) = self.scalars.next() {
            return Some(scalar.read(&mut self.run.bits));
        }
        if !matches!(self.tail, Tail::None) && self.begin_tail().is_err() {
            // The record's end cannot be found either, which reports it.
            self.run.bits = self.run.bits.at(u64::MAX);
        }
        self.run.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.scalars.len() + self.run.left, None)
    }
}

impl<'a> Fields<'a> for Operands<'_, 'a> {
    #[inline(always)]
    fn require<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut values = [0; N];
        for value in &mut values {
            let Some(next) = self.next() else {
                return Err(too_short(self.run.bits));
            };
            *value = next;
        }
        Ok(values)
    }

    fn pass(&mut self, count: usize) {
        self.take(count).for_each(drop);
    }

    fn read_string(&mut self, text: &mut Vec<u8>) -> Result<()> {
        while let [value @ (1..)] = self.require()? {
            text.push(value as u8);
        }
        Ok(())
    }

    fn as_plain(&mut self) -> Option<&mut Plain<'a>> {
        None
    }
}

#[cold]
fn too_short(bits: Bits) -> ReadError {
    bits.damaged("a record is too short")
}
