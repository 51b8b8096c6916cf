//! The properties that one module brings to a link, from its notes, attributes or module flags.

use std::fmt;

use super::Merger;
use crate::arch::Target;
use crate::linker::Linker;
use crate::summary::{Body, ElfSummary, IrSummary, Module};
use crate::wording::{HAS, subject};
use crate::{Code, Diagnostic, text};

/// The two schemes of RISC-V landing pads: unlabelled, and labelled by signature.
const BOTH_LANDING_PADS: u32 = 0b101;

/// A bit of the feature word.
pub(super) struct Protection {
    pub(super) bit: u32,
    /// The module flag that asks for it.
    flag: &'static str,
    /// Its name and clang's option for it, where its loss is reported.
    pub(super) reported_as: Option<(&'static str, &'static str)>,
}

const fn protection(
    bit: u32,
    flag: &'static str,
    name: &'static str,
    option: &'static str,
) -> Protection {
    Protection {
        bit,
        flag,
        reported_as: Some((name, option)),
    }
}

const X86: &[Protection] = &[
    protection(1, "cf-protection-branch", "IBT", "-fcf-protection=full"),
    protection(2, "cf-protection-return", "SHSTK", "-fcf-protection=full"),
];
const AARCH64: &[Protection] = &[
    protection(
        1,
        "branch-target-enforcement",
        "BTI",
        "-mbranch-protection=standard",
    ),
    protection(
        2,
        "sign-return-address",
        "PAC",
        "-mbranch-protection=standard",
    ),
    protection(
        4,
        "guarded-control-stack",
        "GCS",
        "-mbranch-protection=standard",
    ),
];
/// Code generation writes no bit for landing pads.
const RISCV: &[Protection] = &[Protection {
    bit: 2,
    flag: "cf-protection-return",
    reported_as: None,
}];

/// The meaning that a machine gives to properties.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Aarch64,
    Riscv,
    X86,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    pub(super) word: u32,
    pub(super) pauth: Option<PauthAbi>,
    pub(super) flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct PauthAbi {
    pub(super) platform: u64,
    pub(super) version: u64,
}

impl PauthAbi {
    pub(super) const PROPERTY: (u32, &str) = (0xc000_0001, "GNU_PROPERTY_AARCH64_FEATURE_PAUTH");
}

impl fmt::Display for PauthAbi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "platform {:#x}, version {:#x}",
            self.platform, self.version
        )
    }
}

/// Why the linker refuses a file's properties.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Flaw {
    Malformed,
    BothLandingPads,
    ContradictsAttributes,
}

impl Flaw {
    pub(super) fn error(self, modules: &[Module]) -> Diagnostic {
        let (code, what, help) = match self {
            Self::Malformed => (
                Code::PropertyConflict,
                "a GNU property of the wrong size, or two PAuth ABIs",
                "correct the .note.gnu.property section in the source",
            ),
            Self::BothLandingPads => (
                Code::LandingPadConflict,
                "a note that claims both unlabelled and signature-labelled landing pads",
                "build all of the file with one -mcf-branch-label-scheme",
            ),
            Self::ContradictsAttributes => (
                Code::PropertyConflict,
                "a note and build attributes that disagree on the PAuth ABI or on BTI, PAC and GCS",
                "make .note.gnu.property and the .aeabi_attribute directives agree, or drop one",
            ),
        };
        Diagnostic::error(code, text![subject(modules, HAS), " ", what]).with_help(help)
    }
}

impl Dialect {
    /// `None` where the linker drops the machine's notes.
    pub(super) fn of(merger: &Merger) -> Option<Self> {
        let links_riscv_notes = match merger.linker {
            Linker::Lld => merger.toolchain.release().links_riscv_notes,
            Linker::Gnu | Linker::Gold | Linker::Mold => true,
        };
        match merger.target {
            Target::Aarch64 => Some(Self::Aarch64),
            Target::Riscv(_) => links_riscv_notes.then_some(Self::Riscv),
            Target::I386 | Target::X86_64 => Some(Self::X86),
            Target::Amdgcn | Target::Arm | Target::R600 => None,
        }
    }

    /// The tag and name of the feature word.
    pub(super) fn word_property(self) -> (u32, &'static str) {
        match self {
            Self::Aarch64 => (0xc000_0000, "GNU_PROPERTY_AARCH64_FEATURE_1_AND"),
            Self::Riscv => (0xc000_0000, "GNU_PROPERTY_RISCV_FEATURE_1_AND"),
            Self::X86 => (0xc000_0002, "GNU_PROPERTY_X86_FEATURE_1_AND"),
        }
    }

    pub(super) fn protections(self) -> &'static [Protection] {
        match self {
            Self::Aarch64 => AARCH64,
            Self::Riscv => RISCV,
            Self::X86 => X86,
        }
    }

    pub(super) fn read(self, merger: &Merger, module: Module) -> Properties {
        let elf = match &module.summary.body {
            Body::Ir(ir) => return self.read_flags(ir),
            Body::Elf(elf) => elf,
        };
        let mut read = self.read_notes(elf);
        match self {
            Self::Riscv if read.word & BOTH_LANDING_PADS == BOTH_LANDING_PADS => {
                read.flaw = Some(Flaw::BothLandingPads);
            }
            Self::Aarch64
                if merger.linker == Linker::Lld
                    && merger.toolchain.release().links_aarch64_attributes
                    && !elf.attribute_sections.is_empty() =>
            {
                read.reconcile_with_attributes(elf);
            }
            _ => {}
        }
        read
    }

    fn read_flags(self, ir: &IrSummary) -> Properties {
        let flag = |key| ir.flag(key)?.as_integer();
        // The x86 back end also heeds a flag of 0, as llvm-link leaves it after a mixed link.
        let is_on = |value| value != 0 || self == Self::X86;
        let asked = self.protections().iter();
        let asked = asked.filter(|each| flag(each.flag).is_some_and(is_on));
        let pauth = || {
            Some(PauthAbi {
                platform: flag("aarch64-elf-pauthabi-platform")?,
                version: flag("aarch64-elf-pauthabi-version")?,
            })
        };
        Properties {
            word: asked.map(|each| each.bit).sum(),
            pauth: (self == Self::Aarch64).then(pauth).flatten(),
            flaw: None,
        }
    }

    fn read_notes(self, elf: &ElfSummary) -> Properties {
        let mut read = Properties::default();
        for property in &elf.properties {
            let data = property.data.as_slice();
            if property.tag == self.word_property().0 {
                match elf.word(data) {
                    Some(word) => read.word |= word,
                    None => read.flaw = Some(Flaw::Malformed),
                }
            } else if self == Self::Aarch64 && property.tag == PauthAbi::PROPERTY.0 {
                let decode = if elf.is_big_endian {
                    u64::from_be_bytes
                } else {
                    u64::from_le_bytes
                };
                if let ((&[platform, version], []), None) = (data.as_chunks(), read.pauth) {
                    let (platform, version) = (decode(platform), decode(version));
                    read.pauth = Some(PauthAbi { platform, version });
                } else {
                    read.flaw = Some(Flaw::Malformed);
                }
            }
        }
        read
    }
}

impl Properties {
    fn reconcile_with_attributes(&mut self, elf: &ElfSummary) {
        let attribute = |vendor, tag| {
            let found = elf.attributes(vendor).find(|found| found.tag == tag);
            found.and_then(|found| found.value.as_number()).unwrap_or(0)
        };
        let bits = (0..3).map(|tag| (attribute("aeabi_feature_and_bits", tag) as u32) << tag);
        let word = bits.fold(0, |word, bit| word | bit);
        let pauth = PauthAbi {
            platform: attribute("aeabi_pauthabi", 1),
            version: attribute("aeabi_pauthabi", 2),
        };
        if let Some(noted) = self.pauth {
            if (noted, self.word) != (pauth, word) {
                self.flaw = Some(Flaw::ContradictsAttributes);
            }
            return;
        }
        self.word = word;
        // Attributes cannot tell zeros from absence, so they spell the ABI (0, 0) as (0, 1).
        self.pauth = match (pauth.platform, pauth.version) {
            (0, 0) => None,
            (0, 1) => Some(PauthAbi::default()),
            _ => Some(pauth),
        };
    }
}
