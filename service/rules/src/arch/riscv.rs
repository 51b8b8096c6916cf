//! RISC-V: sets of extensions, their strings, and ABIs.

mod closure;
mod convention;
mod culprits;
mod isa;
mod isa_string;

pub(crate) use closure::Conflict;
pub(crate) use convention::{Abi, Convention, EF_RVC, EF_TSO};
pub(crate) use culprits::extension_conflicts;
pub(crate) use isa::{Isa, extensions, profile_names};
pub(crate) use isa_string::IsaError;

/// The width of the integer registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Xlen {
    Rv32,
    Rv64,
}

impl Xlen {
    pub(crate) const ALL: [Self; 2] = [Self::Rv32, Self::Rv64];

    /// How an ISA string begins.
    pub(crate) fn prefix(self) -> &'static str {
        self.choose("rv32", "rv64")
    }

    /// The feature of processors that have this width.
    pub(crate) fn feature(self) -> &'static str {
        self.choose("32bit", "64bit")
    }

    pub(crate) fn generic_cpu(self) -> &'static str {
        self.choose("generic-rv32", "generic-rv64")
    }

    pub(crate) fn choose<T>(self, for_rv32: T, for_rv64: T) -> T {
        match self {
            Self::Rv32 => for_rv32,
            Self::Rv64 => for_rv64,
        }
    }
}
