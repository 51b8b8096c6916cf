//! Abbreviations, which say how a record's operands are written.

use std::ops::Range;

use super::USUAL_COUNT;
use super::bits::Bits;
use super::operands::Operands;
use super::scalar::{Scalar, Tail};
use crate::budget::Budget;
use crate::error::Result;

enum Part {
    Scalar(Scalar),
    Array,
    Blob,
}

impl Part {
    #[inline(always)]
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
    pub(super) fn define(&mut self, cursor: &mut Bits, budget: &Budget) -> Result<()> {
        // A copy can stay in registers.
        let bits = &mut { *cursor };
        let count = bits.vbr(5);
        budget.charge_for::<Abbreviation>(1)?;
        budget.charge_for::<Scalar>(count.try_into().unwrap_or(usize::MAX))?;
        if self.defined.is_empty() {
            self.scalars.reserve(USUAL_COUNT);
            self.defined.reserve(8);
        }
        let (first, mut tail) = (self.scalars.len(), Tail::None);
        for left in (0..count).rev() {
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
        *cursor = *bits;
        self.defined.push(Abbreviation { scalars, tail });
        Ok(())
    }

    /// The code and the operands of the record at `bits`.
    #[inline(always)]
    pub(super) fn operands<'a>(&self, number: u32, bits: Bits<'a>) -> Option<Operands<'_, 'a>> {
        let found = self.defined.get(number as usize)?;
        let scalars = &self.scalars[found.scalars.clone()];
        Some(Operands::abbreviated(scalars, found.tail, bits))
    }
}
