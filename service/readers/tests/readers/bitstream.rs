//! Writes bitcode that no compiler would.

/// The contents of a block, whose entries begin with four bits.
#[derive(Default)]
pub(crate) struct Stream(Vec<bool>);

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Literal(u64),
    Fixed(u64),
    Array,
    Blob,
}

impl Stream {
    pub(crate) fn fixed(mut self, width: u64, value: u64) -> Self {
        self.0.extend((0..width).map(|bit| value >> bit & 1 == 1));
        self
    }

    pub(crate) fn vbr(self, width: u64, value: u64) -> Self {
        let rest = value >> (width - 1);
        let stream = self.fixed(width - 1, value).fixed(1, (rest > 0).into());
        if rest > 0 {
            stream.vbr(width, rest)
        } else {
            stream
        }
    }

    fn aligned(mut self) -> Self {
        self.0.resize(self.0.len().next_multiple_of(32), false);
        self
    }

    pub(crate) fn record(self, code: u64, operands: &[u64]) -> Self {
        let start = self.fixed(4, 3).vbr(6, code).vbr(6, operands.len() as u64);
        operands
            .iter()
            .fold(start, |stream, value| stream.vbr(6, *value))
    }

    pub(crate) fn repeat(self, count: u64, add: impl Fn(Self, u64) -> Self) -> Self {
        (0..count).fold(self, add)
    }

    /// Defines an abbreviation. A block's first begins its records with 4.
    pub(crate) fn abbreviation(self, parts: &[Part]) -> Self {
        let start = self.fixed(4, 2).vbr(5, parts.len() as u64);
        parts.iter().fold(start, |stream, part| match *part {
            Part::Literal(value) => stream.fixed(1, 1).vbr(8, value),
            Part::Fixed(width) => stream.fixed(4, 1 << 1).vbr(5, width),
            Part::Array => stream.fixed(4, 3 << 1),
            Part::Blob => stream.fixed(4, 5 << 1),
        })
    }

    /// A record of these operands and a blob, as the first thing in its block.
    pub(crate) fn blob(operands: &[u64], bytes: &[u8]) -> Self {
        let parts = operands.iter().map(|operand| Part::Literal(*operand));
        let stream = Self::default().abbreviation(&parts.chain([Part::Blob]).collect::<Vec<_>>());
        let start = stream.fixed(4, 4).vbr(6, bytes.len() as u64).aligned();
        bytes
            .iter()
            .fold(start, |stream, byte| stream.fixed(8, (*byte).into()))
            .aligned()
    }

    pub(crate) fn block(self, id: u64, contents: Self) -> Self {
        self.fixed(4, 1).enclose(id, contents)
    }

    fn enclose(self, id: u64, contents: Self) -> Self {
        let contents = contents.fixed(4, 0).aligned().0;
        let header = self.vbr(8, id).vbr(4, 4).aligned();
        let mut stream = header.fixed(32, contents.len() as u64 / 32);
        stream.0.extend(contents);
        stream
    }

    /// A file with this as its module, and a string table.
    pub(crate) fn into_file(self, names: &[u8]) -> Vec<u8> {
        let file = Self::default().fixed(32, 0xdec0_4342);
        let file = file.fixed(2, 1).enclose(8, self);
        let file = file.fixed(2, 1).enclose(23, Self::blob(&[1], names));
        let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, bit| byte << 1 | u8::from(*bit));
        file.0.chunks(8).map(byte).collect()
    }
}
