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
/// The lowest bit of each of four values of two chunks, which is how letters are written.
const PAIRS: u64 = 0x0010_0100_1001;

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

    /// `vbr(6)`, with short cuts for values below 32 and below 1024.
    #[inline(always)]
    pub(super) fn vbr6(&mut self) -> u64 {
        let word = self.peek();
        if word & 0x20 == 0 {
            self.position += 6;
            return word & 0x1f;
        }
        if word & 0x800 == 0 {
            self.position += 12;
            return word & 0x1f | word >> 1 & 0x3e0;
        }
        let value;
        (value, self.position) = self.long_vbr6();
        value
    }

    /// `N` times [`Self::vbr6`], from one word for as long as the values are below 32.
    #[inline(always)]
    pub(super) fn several_vbr6<const N: usize>(&mut self) -> [u64; N] {
        const { assert!(N <= 9) };
        let mut values = [0; N];
        let mut word = self.peek();
        for value in &mut values {
            if word & 0x20 == 0 {
                *value = word & 0x1f;
                word >>= 6;
                self.position += 6;
            } else {
                *value = self.vbr6();
                word = self.peek();
            }
        }
        values
    }

    /// The value and the position after it. Taking a copy lets the caller's cursor stay in
    /// registers.
    #[inline(never)]
    fn long_vbr6(mut self) -> (u64, u64) {
        let word = self.peek();
        let ends = !word & CONTINUES;
        if ends == 0 {
            return (self.vbr(6), self.position);
        }
        let tens = join_pairs(word & (ends ^ (ends - 1)));
        let twenties = tens & 0x0003_ff00_03ff | tens >> 2 & 0x0ffc_000f_fc00;
        let value = twenties & 0xf_ffff | twenties >> 4 & 0xff_fff0_0000;
        (value, self.position + u64::from(ends.trailing_zeros()) + 1)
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
        ReadError::damaged(format_args!(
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

    /// The next four VBR6 values, twelve bits apart, if each has two chunks.
    #[inline(always)]
    fn peek_four(&self) -> Option<u64> {
        let word = self.peek();
        (word & CONTINUES == PAIRS << 5).then(|| join_pairs(word))
    }

    /// Appends `count` VBR6 values.
    pub(super) fn read_vbr6(&mut self, count: usize, values: &mut Vec<u64>) {
        let (mut bits, end) = (*self, values.len() + count);
        values.reserve(count);
        while values.len() < end {
            match bits.peek_four().filter(|_| end - values.len() >= 4) {
                Some(four) => {
                    values.extend([0, 12, 24, 36].map(|shift| four >> shift & 0x3ff));
                    bits.position += LANE_BITS;
                }
                None => values.push(bits.vbr6()),
            }
        }
        *self = bits;
    }

    /// Appends letters, four at a time, until something else comes or `most` would be passed.
    /// Returns how many. None of them is zero.
    #[inline]
    pub(super) fn read_letters(&mut self, most: usize, text: &mut Vec<u8>) -> usize {
        let has_no_zero = |four: &u64| !(four + PAIRS * 0x3ff) & PAIRS << 10 == 0;
        let (mut bits, mut count) = (*self, 0);
        while most - count >= 4
            && let Some(four) = bits.peek_four().filter(has_no_zero)
        {
            text.extend([0, 12, 24, 36].map(|shift| (four >> shift) as u8));
            bits.position += LANE_BITS;
            count += 4;
        }
        *self = bits;
        count
    }

    /// The bits up to position `end`, which must lie within the block.
    pub(super) fn excerpt(mut self, end: u64) -> Excerpt {
        let lead_width = self.position.next_multiple_of(8).min(end) - self.position;
        let lead = Field::read(&mut self, lead_width);
        let bytes: Box<[u8]> = self.rest()[..((end - self.position) / 8) as usize].into();
        self.position += bytes.len() as u64 * 8;
        let trail_width = end - self.position;
        let trail = Field::read(&mut self, trail_width);
        Excerpt { lead, bytes, trail }
    }

    /// The cursor after `excerpt`, if that comes next. Excerpts are compared as bytes, so one is
    /// found only at a position with the same [`Self::phase`] as where it was taken.
    #[inline]
    pub(super) fn after(mut self, excerpt: &Excerpt) -> Option<Self> {
        let Excerpt { lead, bytes, trail } = excerpt;
        if self.fixed(lead.width) != lead.value
            || !bytes.is_empty() && (self.phase() != 0 || !self.rest().starts_with(bytes))
        {
            return None;
        }
        self.position += bytes.len() as u64 * 8;
        (self.fixed(trail.width) == trail.value).then_some(self)
    }

    /// The place of the next bit within its byte.
    pub(super) fn phase(&self) -> u8 {
        (self.position % 8) as u8
    }
}

/// A copy of some bits: whole bytes, and what lies before and after them.
pub(super) struct Excerpt {
    lead: Field,
    bytes: Box<[u8]>,
    trail: Field,
}

struct Field {
    width: u8,
    value: u64,
}

impl Field {
    fn read(bits: &mut Bits, width: u64) -> Self {
        let width = width as u8;
        let value = bits.fixed(width);
        Self { width, value }
    }
}

/// Joins the five bits of each even chunk with those of the next.
#[inline(always)]
fn join_pairs(chunks: u64) -> u64 {
    chunks & (PAIRS * 0x1f) | chunks >> 1 & (PAIRS * 0x3e0)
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
    fn letters_are_read_as_single_values_are() {
        for_random_runs(|start, most| {
            let (mut single, mut reading, mut text) = (start, start, Vec::new());
            let count = reading.read_letters(most, &mut text);
            let expected: Vec<u64> = (0..count).map(|_| single.vbr(6)).collect();
            assert!(count <= most && !expected.contains(&0));
            assert!(expected.iter().map(|&value| value as u8).eq(text));
            assert_eq!(reading.position(), single.position());
        });
    }

    #[test]
    fn an_excerpt_is_found_unless_one_of_its_own_bits_differs() {
        let bytes = *b"subtarget";
        for (start, end) in (0..16).flat_map(|start| (start..56).map(move |end| (start, end))) {
            let excerpt = Bits::new(&bytes).at(start).excerpt(end);
            for flipped in 0..64 {
                let mut other = bytes;
                other[flipped as usize / 8] ^= 1 << (flipped % 8);
                let found = Bits::new(&other).at(start).after(&excerpt);
                let expected = (!(start..end).contains(&flipped)).then_some(end);
                assert_eq!(found.map(|after| after.position()), expected);
            }
        }
    }
}
