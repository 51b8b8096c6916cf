//! The part of resolving a target that only RISC-V has: ISA strings, widths and a choice of ABIs.

use super::{Fatal, Resolver, TargetAbi};
use crate::arch::Subtarget;
use crate::arch::riscv::{Abi, Convention, Isa, Xlen};
use crate::tables::Flag;
use crate::wording::{listed, quoted};
use crate::{Code, Diagnostic, Severity, Text, text};

impl Resolver<'_> {
    pub(super) fn resolve_riscv(&mut self, xlen: Xlen) -> Result<TargetAbi, Fatal> {
        let mut flags = self.arch_flags(xlen)?;
        let (cpu, modified) = self.named()?;
        flags.extend(modified);
        flags.extend(self.flags());
        let mut subtarget = self.subtarget(cpu, &flags);
        self.check_width(xlen, &subtarget);
        let isa = Isa::of_features(self.toolchain, xlen, subtarget.features);
        if self.spelling.closes_isa {
            subtarget.features |= isa.features();
        }
        for conflict in isa.conflicts() {
            let error = Diagnostic::error(Code::ExtensionConflict, text![conflict]);
            self.diagnostics.push(error.with_help(conflict.remedy()));
        }
        let abi = self.riscv_abi(&isa);
        Ok(TargetAbi {
            abi: abi.name(),
            arch: isa.to_string(),
            elf_flags: abi.convention.flags() | isa.elf_flags(),
            ..self.describe(&subtarget)
        })
    }

    fn arch_flags(&self, xlen: Xlen) -> Result<Vec<Flag<'static>>, Fatal> {
        let arch = &self.spelling.arch;
        if arch.is_empty() {
            return Ok(Vec::new());
        }
        let isa = Isa::parse_march(self.toolchain, arch).map_err(|why| {
            let message = text![quoted(arch), " is not an ISA string: ", why];
            let help = text![
                "write a profile, or a string such as ",
                xlen.prefix(),
                "gc_zba_zbb"
            ];
            Diagnostic::error(Code::InvalidArch, message).with_help(help)
        })?;
        if isa.xlen() != xlen {
            let message = text![quoted(arch), " is for ", isa.xlen().prefix()];
            return Err(width_mismatch(xlen, message).into());
        }
        Ok(isa.replacing_flags())
    }

    fn check_width(&mut self, xlen: Xlen, subtarget: &Subtarget) {
        let vocabulary = &self.target.back_end(self.toolchain).features;
        let has = |xlen: Xlen| vocabulary.has(subtarget.features, xlen.feature());
        let other = xlen.choose(Xlen::Rv64, Xlen::Rv32);
        if !subtarget.is_cpu_known {
            let mut unknown = self.unknown_cpu(subtarget.cpu);
            // Nothing else says how wide the registers are.
            if !has(xlen) || has(other) {
                unknown.severity = Severity::Error;
            }
            self.diagnostics.push(unknown);
        }
        let gives = if has(other) {
            text![" gives ", other.prefix()]
        } else if has(xlen) || !subtarget.is_cpu_known {
            return;
        } else {
            text![" gives no register width"]
        };
        let flagged = if self.spelling.flags.is_empty() {
            ""
        } else {
            " with these features"
        };
        let message = text![quoted(subtarget.cpu), flagged, gives];
        self.diagnostics.push(width_mismatch(xlen, message));
    }

    fn riscv_abi(&mut self, isa: &Isa) -> Abi {
        let default = Abi {
            xlen: isa.xlen(),
            convention: Convention::default_for(isa),
        };
        let abi = self.asked_abi(isa).unwrap_or_else(|why| {
            let (asked, instead) = (quoted(self.spelling.abi), default.name());
            let message = text!["the ABI ", asked, why, "; ", instead, " is used instead"];
            self.ignore_abi(message, text!["use -mabi=", instead]);
            None
        });
        let abi = abi.unwrap_or(default);
        let float = abi.convention.float_extension();
        if !float.is_empty() && !isa.has(float) {
            let message = text![
                abi.name(),
                " passes arguments in the registers of ",
                float,
                ", which is off, so objects will claim an ABI that their code does not follow"
            ];
            let help = text!["add ", float, " to -march, or use -mabi=", default.name()];
            self.diagnostics
                .push(Diagnostic::warning(Code::AbiIgnored, message).with_help(help));
        }
        if abi.xlen == Xlen::Rv32 && abi.convention == Convention::EMBEDDED && isa.has("d") {
            let error = Diagnostic::error(Code::AbiConflict, "the ABI ilp32e does not allow d");
            let help = "drop d from -march, or use the base i with -mabi=ilp32d";
            self.diagnostics.push(error.with_help(help));
        }
        abi
    }

    /// The error says why the back end passes over the ABI.
    fn asked_abi(&self, isa: &Isa) -> Result<Option<Abi>, Text> {
        if self.spelling.abi.is_empty() {
            return Ok(None);
        }
        match Abi::parse(self.spelling.abi) {
            None => Err(text![
                " is none of ",
                listed(Abi::all(isa.xlen()).map(Abi::name))
            ]),
            Some(abi) if abi.xlen != isa.xlen() => Err(text![" is for ", abi.xlen.prefix()]),
            Some(abi) if isa.has("e") && abi.convention != Convention::EMBEDDED => {
                Err(text![" needs 32 registers, and the base e has 16"])
            }
            abi => Ok(abi),
        }
    }
}

fn width_mismatch(xlen: Xlen, cause: Text) -> Diagnostic {
    let (own, other) = xlen.choose(("riscv32", "riscv64"), ("riscv64", "riscv32"));
    let help = text![
        "choose a processor and an ISA string for ",
        xlen.prefix(),
        ", or use --target=",
        other
    ];
    Diagnostic::error(
        Code::XlenMismatch,
        text![cause, ", but the triple is ", own],
    )
    .with_help(help)
}
