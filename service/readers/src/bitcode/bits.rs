//! The bit cursor.

use crate::error::{ReadError, Result};

/// Reads fields from a bitstream, least significant bit first.
///
/// Past the end it reads zeros, so that single fields need no error handling. Whoever reads a run
/// of fields calls [`Self::check`] after it, and [`Self::count`] for a length that the file states.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    /// From the start of the file to the end of the block.
    bytes: &'a [u8],
    position: u64,
}

/// The lowest bit of each of eight VBR6 chunks. Nearly all of a module is written in such chunks:
/// five bits of a value, then a bit that says whether another chunk follows.
const LANES: u64 = 0x0410_4104_1041;
const CONTINUES: u64 = LANES << 5;
const LANE_BITS: u64 = 48;

impl<'a> Bits<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn at(self, position: u64) -> Self {
        let position = position.min(self.end() + 1);
        Self { position, ..self }
    }

    fn end(&self) -> u64 {
        self.bytes.len() as u64 * 8
    }

    /// The bytes from the one that holds the next bit.
    pub(super) fn rest(&self) -> &'a [u8] {
        let rest = self.bytes.get((self.position / 8) as usize..);
        rest.unwrap_or_default()
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = (self.position / 8) as usize;
        let word = match self.bytes.get(start..start + 8).map(<[u8; 8]>::try_from) {
            Some(Ok(word)) => u64::from_le_bytes(word),
            _ => short_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// A field of at most 32 bits.
    #[inline]
    pub(super) fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += u64::from(width);
        value
    }

    /// A value in chunks of 1 to 32 bits. What exceeds 64 bits is dropped.
    #[inline]
    pub(super) fn vbr(&mut self, width: u8) -> u64 {
        let continues = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & !continues, 0u32);
        while chunk >= continues {
            chunk = self.fixed(width);
            shift = shift.saturating_add(u32::from(width) - 1);
            value |= (chunk & !continues).unbounded_shl(shift);
        }
        value
    }

    /// `vbr(6)`, with a short cut for values below 1024.
    #[inline(always)]
    pub(super) fn vbr6(&mut self) -> u64 {
        let word = self.peek();
        if word & 0x820 == 0x820 {
            let value;
            (value, self.position) = self.long_vbr6();
            return value;
        }
        // Without a branch: whether a second chunk follows is hard to predict.
        let second = word >> 5 & 1;
        self.position += 6 + 6 * second;
        word & 0x1f | word >> 1 & 0x3e0 & second.wrapping_neg()
    }

    /// The value and the position after it. Taking a copy lets the caller's cursor stay in
    /// registers.
    #[inline(never)]
    fn long_vbr6(mut self) -> (u64, u64) {
        (self.vbr(6), self.position)
    }

    /// The length of an array whose elements take at least `width` bits each.
    #[inline(always)]
    pub(super) fn count(&mut self, width: u8) -> Result<usize> {
        let count = self.vbr6();
        if count.saturating_mul(width.into()) > self.end().saturating_sub(self.position) {
            return Err(self.damaged("an array is longer than its block"));
        }
        Ok(count as usize)
    }

    pub(super) fn skip(&mut self, bits: u64) {
        self.position += bits;
    }

    pub(super) fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// Takes the next `words` 32-bit words as a cursor of their own.
    pub(super) fn split(&mut self, words: u64) -> Option<Self> {
        let end = self.position + words * 32;
        let bytes = self.bytes.get(..usize::try_from(end / 8).ok()?)?;
        let inner = Self { bytes, ..*self };
        self.position = end;
        Some(inner)
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        if self.position > self.end() {
            return Err(self.damaged("a record runs past the end of its block"));
        }
        Ok(())
    }

    #[cold]
    pub(super) fn damaged(self, problem: &str) -> ReadError {
        let offset = self.position.min(self.end()) / 8;
        ReadError::new(format_args!(
            "invalid bitcode at offset {offset}: {problem}"
        ))
    }

    /// Skips `count` VBR6 values by counting their last chunks, eight chunks at a time.
    #[inline(always)]
    pub(super) fn skip_vbr6(&mut self, mut count: usize) {
        if count >= 64 {
            (count, self.position) = self.after_most_vbr6(count);
        }
        while count > 0 {
            // Lane n of the product counts the values that end in lanes 0 to n.
            let ended = ((!self.peek() & CONTINUES) >> 5).wrapping_mul(LANES);
            let total = (ended >> (LANE_BITS - 6)) as usize & 63;
            if total >= count {
                let reached = ended.wrapping_add((32 - count as u64) * LANES) & CONTINUES;
                self.position += u64::from(reached.trailing_zeros()) + 1;
                return;
            }
            self.position += LANE_BITS;
            count -= total;
        }
    }

    /// Passes the chunks that are certain to belong to the next `count` values, since each value
    /// has at least one. Returns how many values have yet to end, and the position reached.
    #[inline(never)]
    fn after_most_vbr6(mut self, mut count: usize) -> (usize, u64) {
        const EVEN_LANES: u64 = 0x03f0_3f03_f03f;
        const PAIRS: u64 = 0x0010_0100_1001;
        // Six bytes hold eight chunks, so every sixth byte begins a word with the same lanes.
        let first = self.position % 8 + 5;
        while count >= 32 {
            // A lane can count to 63.
            let steps = (count / 8).min(63);
            let Some(bytes) = self.rest().get(..steps * 6 + 2) else {
                break;
            };
            let words = bytes.array_windows().step_by(6);
            let ends = words.map(|word| !u64::from_le_bytes(*word) & (LANES << first));
            let lanes = ends.sum::<u64>() >> first;
            let pairs = (lanes & EVEN_LANES) + ((lanes >> 6) & EVEN_LANES);
            count -= (pairs.wrapping_mul(PAIRS) >> 36) as usize & 0xfff;
            self.position += steps as u64 * LANE_BITS;
        }
        (count, self.position)
    }

    /// Appends `count` VBR6 values, four at a time where they have two chunks, as text does.
    pub(super) fn read_vbr6(&mut self, count: usize, values: &mut Vec<u64>) {
        const FIRST_CHUNKS_CONTINUE: u64 = 0x0200_2002_0020;
        let (mut bits, end) = (*self, values.len() + count);
        values.reserve(count);
        while values.len() < end {
            let word = bits.peek();
            if word & CONTINUES == FIRST_CHUNKS_CONTINUE && end - values.len() >= 4 {
                let value = |shift: u32| (word >> shift) & 0x1f | (word >> (shift + 1)) & 0x3e0;
                values.extend([0, 12, 24, 36].map(value));
                bits.position += LANE_BITS;
            } else {
                values.push(bits.vbr6());
            }
        }
        *self = bits;
    }

    /// Appends the bits up to position `end` to `bytes`, starting at a byte's lowest bit.
    pub(super) fn copy_until(mut self, end: u64, bytes: &mut Vec<u8>) {
        let (length, shift) = (end.saturating_sub(self.position), self.position % 8);
        let (words, _) = self.rest().as_chunks::<8>();
        let following = words.get(1..).unwrap_or_default();
        let whole = following.len().min((length / 64) as usize);
        let start = bytes.len();
        bytes.resize(start + whole * 8, 0);
        let copies = bytes[start..].as_chunks_mut().0;
        for ((copy, low), high) in copies.iter_mut().zip(words).zip(following) {
            let (low, high) = (u64::from_le_bytes(*low), u64::from_le_bytes(*high));
            *copy = (low >> shift | high << 1 << (63 - shift)).to_le_bytes();
        }
        self.position += whole as u64 * 64;
        while self.position < end {
            bytes.push(self.fixed((end - self.position).min(8) as u8) as u8);
        }
    }
}

/// The last few bytes from `start` on, filled up with zeros.
#[cold]
#[inline(never)]
fn short_word(bytes: &[u8], start: usize) -> u64 {
    let add = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
    bytes.get(start..).unwrap_or_default().iter().rfold(0, add)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `check` on cursors over random chunks, with counts that reach past their end too.
    fn for_random_runs(check: impl Fn(Bits, usize)) {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..600 {
            let (length, style) = (random.usize(..900), random.u8(..3));
            let byte = |at: usize| match style {
                0 => random.u8(..),
                1 => random.u8(..) & random.u8(..) & random.u8(..),
                // Like text: every other chunk continues.
                _ => random.u8(..) & [0xff, 0xf7, 0x7f][at % 3] | [0x20, 0, 0x02][at % 3],
            };
            let bytes: Vec<u8> = (0..length).map(byte).collect();
            let start = Bits::new(&bytes).at(random.u64(..24));
            check(start, random.usize(..=length));
        }
    }

    #[test]
    fn runs_of_values_are_skipped_and_read_as_single_values_are() {
        for_random_runs(|start, count| {
            let (mut single, mut skipping, mut reading) = (start, start, start);
            let expected: Vec<u64> = (0..count).map(|_| single.vbr(6)).collect();
            let mut values = Vec::new();
            skipping.skip_vbr6(count);
            reading.read_vbr6(count, &mut values);
            assert_eq!(values, expected);
            assert_eq!(reading.position(), single.position());
            assert_eq!(skipping.position(), single.position());
        });
    }

    #[test]
    fn a_copy_holds_the_same_bits_and_no_others() {
        for_random_runs(|start, count| {
            let (mut copied, length) = (Vec::new(), count * 7);
            start.copy_until(start.position() + length as u64, &mut copied);
            assert_eq!(copied.len(), length.div_ceil(8));
            let (mut original, mut copy) = (start, Bits::new(&copied));
            assert!((0..count).all(|_| original.fixed(7) == copy.fixed(7)));
            assert_eq!(copy.fixed(8), 0);
        });
    }
}
