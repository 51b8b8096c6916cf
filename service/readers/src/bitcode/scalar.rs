//! The forms in which a record's operands are written.

use super::bits::Bits;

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

    pub(super) fn least_width(self) -> u8 {
        match self {
            Self::Literal(_) => 0,
            Self::Fixed(width) | Self::Vbr(width) => width,
            Self::Char6 => 6,
        }
    }
}

/// What follows a record's scalars.
#[derive(Clone, Copy)]
pub(super) enum Tail {
    None,
    Array(Scalar),
    Blob,
}
