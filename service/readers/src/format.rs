//! Tells formats apart by their first bytes.

use crate::error::{ReadError, ReadErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Empty,
    Elf,
    Bitcode,
    Archive,
    ThinArchive,
    MachO,
    /// A format that is recognised only so that the refusal can name it.
    Foreign(&'static str),
    /// Anything without a magic number, as IR text and linker scripts are.
    Unknown,
}

impl Format {
    /// The first eight bytes of a file are enough.
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::Empty,
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            _ if bytes.starts_with(b"!<arch>\n") => Self::Archive,
            _ if bytes.starts_with(b"!<thin>\n") => Self::ThinArchive,
            [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => {
                Self::MachO
            }
            // A universal binary counts its few slices where a Java class has its version.
            [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 0..=32, ..] => Self::MachO,
            [0, b'a', b's', b'm', ..] => Self::Foreign("a WebAssembly module"),
            [0x64, 0x86 | 0xaa, ..] | [0x4c, 0x01, ..] => Self::Foreign("a COFF object"),
            [b'M', b'Z', ..] => Self::Foreign("a Windows program or library"),
            [0x1f, 0x8b, ..] => Self::Foreign("compressed with gzip"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Foreign("compressed with zstd"),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Foreign("compressed with xz"),
            [b'\t'..=b'~', 0, b'\t'..=b'~', 0, ..] | [0, b'\t'..=b'~', 0, b'\t'..=b'~', ..] => {
                Self::Foreign("in UTF-16 without a byte order mark")
            }
            _ => Self::Unknown,
        }
    }

    /// Whether a file of this format counts in an archive; linkers pass over the others. Mach-O
    /// counts so that it is refused, because its code would go unchecked.
    pub fn is_archive_member(self) -> bool {
        matches!(self, Self::Elf | Self::Bitcode | Self::MachO)
    }
}

/// The refusal of a file that is `what`.
pub(crate) fn unsupported(what: &str) -> ReadError {
    let cause = format_args!(
        "it is {what}; the supported formats are LLVM bitcode, IR text, ELF and archives"
    );
    ReadError::new(ReadErrorKind::Unsupported, cause)
}
