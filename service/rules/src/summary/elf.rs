//! The summary of an ELF file.

use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use super::Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct ElfSummary {
    pub kind: ElfKind,
    pub is_64_bit: bool,
    pub is_big_endian: bool,
    /// `e_machine`.
    pub machine: u16,
    /// `e_flags`.
    pub flags: u32,
    /// `EI_OSABI`.
    pub os_abi: u8,
    /// `EI_ABIVERSION`.
    pub abi_version: u8,
    /// Some executable section, or without section headers some executable segment, is not empty.
    pub has_code: bool,
    /// It has a `.deplibs` section that is not empty.
    pub names_libraries: bool,
    /// The machine's attribute sections, in order. Equal lists usually share one allocation.
    pub attribute_sections: Arc<[AttributeSection]>,
    /// The entries of all GNU property notes, in order, repeats included.
    pub properties: Vec<GnuProperty>,
}

impl ElfSummary {
    /// The attributes of all sections and subsections that `vendor` defines, in order.
    pub(crate) fn attributes<'a>(
        &'a self,
        vendor: &'a str,
    ) -> impl Iterator<Item = &'a BuildAttribute> {
        let subsections = self
            .attribute_sections
            .iter()
            .flat_map(|section| &section.subsections);
        subsections
            .filter(move |subsection| *subsection.vendor == *vendor)
            .flat_map(|subsection| &subsection.attributes)
    }

    /// The value of a property that is one 32-bit word.
    pub(crate) fn word(&self, data: &[u8]) -> Option<u32> {
        let decode = if self.is_big_endian {
            u32::from_be_bytes
        } else {
            u32::from_le_bytes
        };
        data.first_chunk().copied().map(decode)
    }

    /// `Tag_RISCV_arch`, as written. Where it repeats, the first counts, as in ld.lld.
    pub fn riscv_arch(&self) -> Option<&Str> {
        const TAG_RISCV_ARCH: u64 = 5;
        let mut written = self.attributes("riscv");
        let first = written.find(|found| found.tag == TAG_RISCV_ARCH)?;
        first.value.as_text()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum ElfKind {
    Relocatable,
    Executable,
    /// A shared library or a position-independent executable.
    Shared,
    Other,
    /// A relocatable object with GCC's intermediate code and no machine code.
    SlimLto,
}

impl ElfKind {
    pub fn is_relocatable(self) -> bool {
        matches!(self, Self::Relocatable | Self::SlimLto)
    }
}

/// `.riscv.attributes`, or `.ARM.attributes` of Arm or AArch64.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct AttributeSection {
    /// Only those of the machine's own vendors: `riscv`, `aeabi` and `aeabi_…`.
    pub subsections: Vec<AttributeSubsection>,
    /// Why reading ended early. Linkers warn and keep the attributes before that point.
    pub flaw: Option<AttributeFlaw>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct AttributeSubsection {
    pub vendor: Str,
    /// In file order, repeats and unknown tags included.
    pub attributes: Vec<BuildAttribute>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum AttributeFlaw {
    /// A tag below 32 that the ABI does not define, so that its value's form is unknown.
    UnknownTag(u64),
    Malformed(Str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct BuildAttribute {
    pub tag: u64,
    pub value: AttributeValue,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum AttributeValue {
    Number(u64),
    Text(Str),
}

impl AttributeValue {
    pub(crate) fn as_number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    pub fn as_text(&self) -> Option<&Str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Number(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct GnuProperty {
    /// `pr_type`; its meaning depends on the machine.
    pub tag: u32,
    /// `pr_data`, without padding, in the file's byte order.
    pub data: Vec<u8>,
}
