//! The machine of a triple or an ELF file, whether or not it has rules.

use std::collections::BTreeSet;

use super::riscv::Xlen;
use super::{Target, Triple};
use crate::summary::{Body, InstructionSet, Module};
use crate::wording::{did_you_mean, shortened};
use crate::{Refusal, Text, TextPart, Toolchain, text};

const EM_386: u16 = 3;
const EM_ARM: u16 = 40;
const EM_X86_64: u16 = 62;
const EM_AARCH64: u16 = 183;
const EM_AMDGPU: u16 = 224;
pub(super) const EM_RISCV: u16 = 243;

/// What a linker compares: files link only if their machines are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Machine<'a> {
    Elf {
        /// `e_machine`.
        number: u16,
        is_64_bit: bool,
        is_big_endian: bool,
    },
    /// The architecture of a triple that is not known by name.
    Other(&'a str),
}

const fn little(number: u16, bits: u8) -> Machine<'static> {
    Machine::Elf {
        number,
        is_64_bit: bits == 64,
        is_big_endian: false,
    }
}

const fn big(number: u16, bits: u8) -> Machine<'static> {
    Machine::Elf {
        number,
        is_64_bit: bits == 64,
        is_big_endian: true,
    }
}

/// Each machine with its name in triples, the linkers' emulations for it, its BFD name, and its rules.
#[rustfmt::skip]
const NAMED: &[(&str, Machine, &str, &str, Option<Target>)] = &[
    ("x86_64", little(EM_X86_64, 64), "elf_x86_64 elf_amd64", "elf64-x86-64", Some(Target::X86_64)),
    ("aarch64", little(EM_AARCH64, 64), "aarch64elf aarch64linux", "elf64-littleaarch64", Some(Target::Aarch64)),
    ("riscv64", little(EM_RISCV, 64), "elf64lriscv", "elf64-littleriscv", Some(Target::Riscv(Xlen::Rv64))),
    ("riscv32", little(EM_RISCV, 32), "elf32lriscv", "elf32-littleriscv", Some(Target::Riscv(Xlen::Rv32))),
    ("amdgcn", little(EM_AMDGPU, 64), "elf64_amdgpu", "", Some(Target::Amdgcn)),
    ("r600", little(EM_AMDGPU, 32), "", "", Some(Target::R600)),
    ("x32", little(EM_X86_64, 32), "elf32_x86_64", "elf32-x86-64", Some(Target::X86_64)),
    ("aarch64_be", big(EM_AARCH64, 64), "aarch64elfb aarch64linuxb", "elf64-bigaarch64", Some(Target::Aarch64)),
    ("aarch64_32", little(EM_AARCH64, 32), "aarch64elf32 aarch64linux32", "elf32-littleaarch64", Some(Target::Aarch64)),
    ("riscv64be", big(EM_RISCV, 64), "", "", None),
    ("riscv32be", big(EM_RISCV, 32), "", "", None),
    ("i386", little(EM_386, 32), "elf_i386", "elf32-i386", Some(Target::I386)),
    ("arm", little(EM_ARM, 32), "armelf armelf_linux_eabi", "elf32-littlearm", Some(Target::Arm)),
    ("armeb", big(EM_ARM, 32), "armelfb armelfb_linux_eabi", "elf32-bigarm", Some(Target::Arm)),
    ("avr", little(83, 32), "", "elf32-avr", None),
    ("bpfeb", big(247, 64), "", "", None),
    ("bpfel", little(247, 64), "", "", None),
    ("hexagon", little(164, 32), "", "", None),
    ("loongarch32", little(258, 32), "", "", None),
    ("loongarch64", little(258, 64), "elf64loongarch", "elf64-loongarch", None),
    ("mips", big(8, 32), "", "", None),
    ("mips64", big(8, 64), "", "", None),
    ("mips64el", little(8, 64), "", "", None),
    ("mipsel", little(8, 32), "", "", None),
    ("msp430", little(105, 32), "", "elf32-msp430", None),
    ("powerpc", big(20, 32), "elf32ppc elf32ppclinux", "elf32-powerpc", None),
    ("powerpc64", big(21, 64), "elf64ppc", "elf64-powerpc", None),
    ("powerpc64le", little(21, 64), "elf64lppc", "elf64-powerpcle", None),
    ("powerpcle", little(20, 32), "", "", None),
    ("s390x", big(22, 64), "elf64_s390", "elf64-s390", None),
    ("sparc", big(2, 32), "", "", None),
    ("sparcv9", big(43, 64), "", "elf64-sparc", None),
];

/// Whether two triples, however they are spelled, are for one machine.
pub fn is_same_machine(first: &str, second: &str) -> bool {
    Machine::of_triple(&Triple::parse(first)) == Machine::of_triple(&Triple::parse(second))
}

/// The targets whose files have this `e_machine`.
fn targets_of(number: u16) -> impl Iterator<Item = Target> {
    let is_it = move |it| matches!(it, Machine::Elf { number: own, .. } if own == number);
    (NAMED.iter()).filter_map(move |row| row.4.filter(|_| is_it(row.1)))
}

/// An `e_machine` in words, or else as its number.
pub fn machine_name(number: u16) -> String {
    let names = BTreeSet::from_iter(targets_of(number).map(Target::name));
    match names.is_empty() {
        true => number.to_string(),
        false => Vec::from_iter(names).join(" or "),
    }
}

impl InstructionSet {
    pub fn of_machine(number: u16) -> Option<Self> {
        targets_of(number).next()?.instruction_set()
    }
}

impl<'a> Machine<'a> {
    /// The machine that `-m NAME` makes a linker link for.
    pub fn of_emulation(name: &str) -> Option<Machine<'static>> {
        let name = name.strip_suffix("_fbsd").unwrap_or(name);
        let mut rows = NAMED.iter();
        rows.find(|row| row.2.split_whitespace().any(|known| known == name))
            .map(|row| row.1)
    }

    /// The machine of a BFD name, as `OUTPUT_FORMAT` gives one.
    pub fn of_output_format(name: &str) -> Option<Machine<'static>> {
        let name = name.strip_suffix("-freebsd").unwrap_or(name);
        let mut rows = NAMED.iter();
        rows.find(|row| row.3 == name && !name.is_empty())
            .map(|row| row.1)
    }

    pub(crate) fn of(module: Module<'a>) -> Self {
        match &module.summary.body {
            Body::Elf(elf) => Self::Elf {
                number: elf.machine,
                is_64_bit: elf.is_64_bit,
                is_big_endian: elf.is_big_endian,
            },
            // This runs for every module, and only a 32-bit environment adds to the architecture.
            Body::Ir(ir) => Self::of_triple(&Triple::parse(match ir.triple.split_once('-') {
                Some((arch, rest)) if !rest.contains("32") => arch,
                _ => &ir.triple,
            })),
        }
    }

    pub(crate) fn of_triple(triple: &Triple<'a>) -> Self {
        let name =
            match triple.arch() {
                "x86_64" if triple.has_narrow_pointers() => "x32",
                "aarch64" if triple.has_narrow_pointers() => "aarch64_32",
                "x86_64h" => "x86_64",
                "arm64e" | "arm64ec" => "aarch64",
                "i486" | "i586" | "i686" | "i786" => "i386",
                "ppc" => "powerpc",
                "ppc64" => "powerpc64",
                "ppc64le" => "powerpc64le",
                "sparc64" => "sparcv9",
                // Not an architecture, though it names a machine.
                "x32" => return Self::Other("x32"),
                arch if arch.starts_with("arm") || arch.starts_with("thumb") => {
                    if arch.contains("eb") { "armeb" } else { "arm" }
                }
                arch => arch,
            };
        let named = NAMED.iter().find(|named| named.0 == name);
        named.map_or(Self::Other(name), |named| named.1)
    }

    fn name(self) -> Option<&'static str> {
        let named = NAMED.iter().find(|named| named.1 == self);
        named.map(|named| named.0)
    }

    /// A 64-bit architecture with 32-bit pointers.
    pub(crate) fn is_narrow_variant(self) -> bool {
        matches!(self.name(), Some("x32" | "aarch64_32"))
    }

    pub(crate) fn target(self) -> Result<Target, Refusal> {
        let row = NAMED.iter().find(|row| row.1 == self);
        row.and_then(|row| row.4).ok_or_else(|| self.refusal())
    }

    fn refusal(self) -> Refusal {
        let with_rules = (NAMED.iter()).filter(|row| row.4.is_some() && !row.1.is_narrow_variant());
        let mut with_rules = Vec::from_iter(with_rules.map(|row| row.0));
        with_rules.sort_unstable();
        let known = text!["; there are rules for ", with_rules.join(", ")];
        Refusal::unsupported(
            None,
            match self {
                Self::Other("") => {
                    return Refusal::request(text!["the target triple is missing", known]);
                }
                Self::Other(name) => {
                    let hint = did_you_mean(name, with_rules);
                    text![self, " is not a supported target", known, hint]
                }
                Self::Elf { .. } => text![self, " is not a supported target", known],
            },
        )
    }

    /// The runtime library calls that code generation may emit, so that LTO keeps them in reach.
    /// They are those of the machine's usual system: GNU/Linux, or HSA.
    pub(crate) fn runtime_calls(self, toolchain: Toolchain) -> impl Iterator<Item = &'static str> {
        let calls = &toolchain.tables().calls;
        let name = match self.name() {
            Some("x32") => "x86_64",
            Some("aarch64_be" | "aarch64_32") => "aarch64",
            Some("armeb") => "arm",
            Some(name @ ("amdgcn" | "r600")) => name,
            Some(name) if calls.has("runtime", name) => name,
            _ => "other",
        };
        calls.values("runtime", name)
    }
}

impl TextPart for Machine<'_> {
    fn append_to(&self, text: &mut Text) {
        text.push(&match (*self, self.name()) {
            (_, Some(name)) => text![name],
            (Self::Other(""), _) => text!["no target"],
            (Self::Other(name), _) => shortened(name),
            (
                Self::Elf {
                    number,
                    is_64_bit,
                    is_big_endian,
                },
                None,
            ) => {
                let bits = if is_64_bit { "64-bit " } else { "32-bit " };
                let order = if is_big_endian { "big" } else { "little" };
                text![bits, order, "-endian ELF machine ", number]
            }
        });
    }
}
