//! Abbreviations, which say how a record's operands are written, and the operands themselves.

use std::ops::Range;
use std::slice;

use super::USUAL_COUNT;
use super::bits::Bits;
use crate::budget::Budget;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Literal(u64),
    Fixed(u8),
    Vbr(u8),
    Char6,
}

impl Scalar {
    #[inline(always)]
    pub(super) fn read(self, bits: &mut Bits) -> u64 {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match self {
            Self::Vbr(6) => bits.vbr6(),
            Self::Literal(value) => value,
            Self::Fixed(width) => bits.fixed(width),
            Self::Vbr(width) => bits.vbr(width),
            Self::Char6 => CHAR6[bits.fixed(6) as usize].into(),
        }
    }

    fn least_width(self) -> u8 {
        match self {
            Self::Literal(_) => 0,
            Self::Fixed(width) | Self::Vbr(width) => width,
            Self::Char6 => 6,
        }
    }
}

/// What follows a record's scalars.
#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Scalar),
    Blob,
}

enum Part {
    Scalar(Scalar),
    Array,
    Blob,
}

impl Part {
    fn read(bits: &mut Bits) -> Result<Self> {
        if bits.fixed(1) == 1 {
            return Ok(Self::Scalar(Scalar::Literal(bits.vbr(8))));
        }
        Ok(match bits.fixed(3) {
            encoding @ (1 | 2) => Self::Scalar(match bits.vbr(5) {
                0 => Scalar::Literal(0),
                width @ ..=32 if encoding == 1 => Scalar::Fixed(width as u8),
                width @ ..=32 => Scalar::Vbr(width as u8),
                _ => return Err(bits.damaged("a field is wider than 32 bits")),
            }),
            3 => Self::Array,
            4 => Self::Scalar(Scalar::Char6),
            5 => Self::Blob,
            _ => return Err(bits.damaged("an abbreviation has an unknown encoding")),
        })
    }
}

#[derive(Clone)]
struct Abbreviation {
    /// Positions in [`Abbreviations::scalars`]. The first is the record's code.
    scalars: Range<usize>,
    tail: Tail,
}

/// The abbreviations that a block has defined.
#[derive(Clone, Default)]
pub(super) struct Abbreviations {
    scalars: Vec<Scalar>,
    defined: Vec<Abbreviation>,
}

impl Abbreviations {
    #[inline(never)]
    pub(super) fn define(&mut self, bits: &mut Bits, budget: &Budget) -> Result<()> {
        if self.defined.is_empty() {
            self.scalars.reserve(USUAL_COUNT);
            self.defined.reserve(8);
        }
        let (first, mut tail) = (self.scalars.len(), Tail::None);
        for left in (0..bits.vbr(5)).rev() {
            tail = match (Part::read(bits)?, tail, left) {
                (Part::Scalar(scalar), Tail::None, _) => {
                    self.scalars.push(scalar);
                    Tail::None
                }
                (Part::Blob, Tail::None, 0) => Tail::Blob,
                (Part::Array, Tail::None, 1) => Tail::Array(Scalar::Char6),
                // Elements without a width would let a few bits stand for any number of them.
                (Part::Scalar(element), Tail::Array(_), 0) if element.least_width() > 0 => {
                    Tail::Array(element)
                }
                _ => return Err(bits.damaged("an abbreviation has a malformed array or blob")),
            };
        }
        let scalars = first..self.scalars.len();
        if scalars.is_empty() {
            return Err(bits.damaged("an abbreviation has no record code"));
        }
        budget.charge(size_of::<Abbreviation>() + size_of::<Scalar>() * scalars.len())?;
        self.defined.push(Abbreviation { scalars, tail });
        Ok(())
    }

    /// The code and the operands of the record at `bits`.
    #[inline]
    pub(super) fn operands<'a>(&self, number: u32, bits: Bits<'a>) -> Option<Operands<'_, 'a>> {
        let found = self.defined.get(number as usize)?;
        Some(Operands {
            scalars: self.scalars[found.scalars.clone()].iter(),
            tail: found.tail,
            run: Run {
                bits,
                element: Scalar::Char6,
                left: 0,
            },
        })
    }
}

/// Values of one form: an array, or the bytes of a blob.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub(super) bits: Bits<'a>,
    pub(super) element: Scalar,
    pub(super) left: usize,
}

impl<'a> Run<'a> {
    /// The operands of a record without an abbreviation, whose number comes next.
    #[inline(always)]
    pub(super) fn unabbreviated(mut bits: Bits<'a>) -> Result<Self> {
        let (left, element) = (bits.count(6)?, Scalar::Vbr(6));
        Ok(Self {
            bits,
            element,
            left,
        })
    }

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
        Some(match self.element {
            Scalar::Vbr(6) => self.bits.vbr6(),
            element => element.read(&mut self.bits),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

/// The operands of a record that are yet to be read.
pub(super) struct Operands<'s, 'a> {
    scalars: slice::Iter<'s, Scalar>,
    /// `None` once `run` has taken its place.
    tail: Tail,
    run: Run<'a>,
}

impl<'a> From<Run<'a>> for Operands<'_, 'a> {
    fn from(run: Run<'a>) -> Self {
        let (scalars, tail) = ([].iter(), Tail::None);
        Self { scalars, tail, run }
    }
}

impl<'a> Operands<'_, 'a> {
    /// How many operands come before any array or blob.
    pub(super) fn scalars_left(&self) -> usize {
        self.scalars.len()
    }

    /// The remaining operands, if they are all VBR6 values, as without an abbreviation.
    pub(super) fn as_vbr6(&self) -> Option<Run<'a>> {
        (self.run.element == Scalar::Vbr(6)).then_some(self.run)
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

    fn next_before_run(&mut self) -> Option<u64> {
        if let Some(scalar) = self.scalars.next() {
            return Some(scalar.read(&mut self.run.bits));
        }
        // A bad length was reported when the record was first passed.
        self.begin_tail().ok()?;
        self.run.next()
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
        let is_blob = matches!(self.tail, Tail::Blob);
        let run = self.into_tail()?;
        let blob = run.bits.rest().get(..run.left).filter(|_| is_blob);
        blob.ok_or_else(|| run.bits.damaged("a record lacks its blob"))
    }

    /// The record's code, which must come next, and the cursor after the record.
    #[inline(always)]
    pub(super) fn into_code_and_end(mut self) -> Result<(u64, Bits<'a>)> {
        let first = self.scalars.next();
        let code = first.map_or(0, |code| code.read(&mut self.run.bits));
        let is_blob = matches!(self.tail, Tail::Blob);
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
        Ok((code, run.bits))
    }

    /// The next `N` operands, which the record must have.
    #[inline(always)]
    pub(super) fn require<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut values = [0; N];
        if self.run.element == Scalar::Vbr(6) && self.run.left >= N {
            let mut bits = self.run.bits;
            for value in &mut values {
                *value = bits.vbr6();
            }
            (self.run.bits, self.run.left) = (bits, self.run.left - N);
        } else if let Some((scalars, rest)) = self.scalars.as_slice().split_first_chunk::<N>() {
            let mut bits = self.run.bits;
            for (value, scalar) in values.iter_mut().zip(scalars) {
                *value = scalar.read(&mut bits);
            }
            (self.run.bits, self.scalars) = (bits, rest.iter());
        } else {
            self.fill(&mut values)?;
        }
        Ok(values)
    }

    fn fill(&mut self, values: &mut [u64]) -> Result<()> {
        for value in values {
            let next = self.next();
            *value = next.ok_or_else(|| self.run.bits.damaged("a record is too short"))?;
        }
        Ok(())
    }

    /// Passes over up to `count` operands.
    #[inline(always)]
    pub(super) fn pass(&mut self, count: usize) {
        if self.run.element == Scalar::Vbr(6) && self.run.left >= count {
            self.run.bits.skip_vbr6(count);
            self.run.left -= count;
        } else {
            self.take(count).for_each(drop);
        }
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
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.map(|value| value as u8).collect()
    }
}

impl Iterator for Operands<'_, '_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        self.run.next().or_else(|| self.next_before_run())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.scalars.len() + self.run.left, None)
    }
}
