//! Tells formats apart by their first bytes.

use crate::ReadError;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Empty,
    Elf,
    Bitcode,
    Archive,
    ThinArchive,
    MachO,
    /// Recognised only to be named in the refusal.
    Foreign(&'static str),
    /// Possibly IR text, which has no magic number.
    Unknown,
}

impl Format {
    pub(crate) fn of(bytes: &[u8]) -> Self {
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
            _ => Self::Unknown,
        }
    }
}

/// The refusal of a file that is `what`.
pub(crate) fn unsupported(what: &str) -> ReadError {
    ReadError::new(format_args!(
        "it is {what}; the supported formats are LLVM bitcode, IR text, ELF and archives"
    ))
}
