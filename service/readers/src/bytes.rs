//! The checked byte cursor.

use object::{Endian, Endianness};

/// Takes values from the front of a slice; `None` means that the slice ends too soon.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    rest: &'a [u8],
    endian: Endianness,
}

impl<'a> Bytes<'a> {
    pub(crate) fn new(bytes: &'a [u8], endian: Endianness) -> Self {
        Self {
            rest: bytes,
            endian,
        }
    }

    pub(crate) fn endian(&self) -> Endianness {
        self.endian
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(crate) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    /// Takes `length` bytes and the padding after them, which may be missing at the very end.
    pub(crate) fn take_padded(&mut self, length: usize, padding: usize) -> Option<&'a [u8]> {
        let taken = self.take(length)?;
        self.take(padding.min(self.rest.len()))?;
        Some(taken)
    }

    /// Takes the next `length` bytes as a cursor of their own.
    pub(crate) fn split(&mut self, length: usize) -> Option<Self> {
        Some(Self::new(self.take(length)?, self.endian))
    }

    pub(crate) fn u8(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        let word = *self.take(4)?.first_chunk()?;
        Some(if self.endian.is_big_endian() {
            u32::from_be_bytes(word)
        } else {
            u32::from_le_bytes(word)
        })
    }

    /// A 32-bit length or offset.
    pub(crate) fn size(&mut self) -> Option<usize> {
        self.u32()?.try_into().ok()
    }

    pub(crate) fn uleb128(&mut self) -> Option<u64> {
        let mut value = 0u128;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.u8()?;
            value |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().ok();
            }
        }
        None
    }

    /// The bytes before the next NUL, which is taken too.
    pub(crate) fn c_string(&mut self) -> Option<&'a [u8]> {
        self.take_padded(memchr::memchr(0, self.rest)?, 1)
    }
}
