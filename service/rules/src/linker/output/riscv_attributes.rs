//! The `e_flags` and `.riscv.attributes` of a RISC-V link.

mod gnu_merge;
mod recorded_isa;
mod tags;

use super::{Merger, Output};
use crate::arch::riscv::{Abi, Convention, EF_RVC, EF_TSO, Isa, Xlen};
use crate::finding::{Clash, Conflict, Finding, sides};
use crate::linker::Linker;
use crate::summary::{AttributeFlaw, Body, ElfKind, ElfSummary, IrSummary, Module};
use crate::wording::{HAS, USES, listed, quoted, shortened, subject};
use crate::{Code, Diagnostic, Text, text};
use tags::Tags;

const ATOMIC_A6C: u32 = 1;
const ATOMIC_A6S: u32 = 2;
const ATOMIC_A7: u32 = 3;

pub(super) fn merge<'a>(merger: &Merger<'a>, xlen: Xlen, output: &mut Output<'a>) {
    let abis = abis(merger, xlen, &mut output.findings);
    let sections = merger.linked.iter().flat_map(|&module| {
        let sections = module
            .elf()
            .into_iter()
            .flat_map(|elf| elf.attribute_sections.iter());
        sections.map(move |section| {
            (
                module,
                Tags::read(
                    section,
                    merger.linker != Linker::Lld || merger.toolchain.release().links_atomic_abi,
                ),
            )
        })
    });
    let sections: Vec<_> = sections.collect();
    let compiled = abis.iter().filter(|(module, _)| module.ir().is_some());
    let compiled: Vec<_> = compiled
        .map(|&(module, abi)| (module, abi.stack_alignment()))
        .collect();

    let findings = &mut output.findings;
    findings.extend(abi_mismatches(merger, xlen, &abis));
    let stack_align = stack_align(merger, &sections, &compiled, findings);
    let atomic_abi = atomic_abi(merger, &sections, findings);
    let (arch, made) = recorded_isa::merge(merger, xlen, &sections, findings);

    // Objects come before what LTO makes. The first object's flags stay, and a few bits add up.
    let objects = abis
        .iter()
        .filter_map(|(module, _)| Some(module.elf()?.flags));
    let convention = abis.first().map_or(0, |(_, abi)| abi.convention.flags());
    let lto_flags = made.iter().map(|isa| isa.elf_flags() | convention);
    let united = match merger.linker {
        Linker::Gnu | Linker::Gold => EF_RVC | EF_TSO,
        Linker::Lld | Linker::Mold => EF_RVC,
    };
    let flags = objects
        .chain(lto_flags)
        .reduce(|first, later| first | later & united);
    output.elf_flags = flags.unwrap_or(0);
    output.riscv_abi = flags.map(|flags| Abi {
        xlen,
        convention: Convention::of_flags(flags),
    });
    if is_early_mold(merger) {
        (output.findings.iter_mut()).for_each(|finding| finding.conflict = None);
    } else if merger.linker != Linker::Lld {
        let made = made.iter().zip(compiled.iter().map(|&(_, bytes)| bytes));
        gnu_merge::merge(merger, &Vec::<(&Isa, u32)>::from_iter(made), output);
    } else if !sections.is_empty() || !compiled.is_empty() {
        output.findings.extend(unread_attributes(&sections));
        output.recorded_arch = arch.as_ref().map(Isa::to_string).unwrap_or_default();
        let all = sections.iter().map(|(_, tags)| tags);
        let merged = Tags {
            stack_align,
            atomic_abi,
            ..Tags::merge_unchecked(all)
        };
        output.sections.push(merged.write(arch.as_ref()));
    }
    output.arch = arch;
}

/// GNU ld and mold 1 pass over the `e_flags` of a data file that `objcopy` has wrapped.
fn has_abi(merger: &Merger, module: Module) -> bool {
    let is_lenient = matches!(merger.linker, Linker::Gnu | Linker::Gold) || is_early_mold(merger);
    let is_wrapped = |elf: &ElfSummary| {
        elf.kind == ElfKind::Relocatable
            && !elf.has_code
            && elf.attribute_sections.is_empty()
            && elf.flags == 0
    };
    !(is_lenient && module.elf().is_some_and(is_wrapped))
}

/// mold 1 compares nothing, and writes no attributes.
fn is_early_mold(merger: &Merger) -> bool {
    merger.linker == Linker::Mold && merger.version < (2, 0)
}

/// The ABI of each linked module. Warns of `target-abi` flags that name none.
fn abis<'a>(
    merger: &Merger<'a>,
    xlen: Xlen,
    findings: &mut Vec<Finding<'a>>,
) -> Vec<(Module<'a>, Abi)> {
    let flag = |module: Module<'a>| module.ir()?.target_abi();
    let stated = |module| Some(Abi::parse(flag(module)?)?.convention);
    let is_full = |module: Module| module.ir().is_some_and(|ir| !ir.is_thin());
    let modules = merger.linked.iter().copied();
    // Full LTO merges module flags before it generates code; ThinLTO does not.
    let merged = modules
        .clone()
        .filter(|module| module.ir().is_some_and(IrSummary::joins_full_lto))
        .find_map(stated);
    let mut unknown = Vec::new();
    let each = modules
        .filter(|&module| has_abi(merger, module))
        .map(|module| {
            let convention = match (&module.summary.body, stated(module)) {
                (Body::Elf(elf), _) => Convention::of_flags(elf.flags),
                (_, Some(own)) => own,
                (_, None) => {
                    unknown.extend(flag(module).map(|name| (module, name)));
                    merged
                        .filter(|_| is_full(module))
                        .unwrap_or(Convention::SOFT)
                }
            };
            (module, Abi { xlen, convention })
        });
    let each = each.collect();
    for side in sides(unknown) {
        let message = text![
            subject(&side.modules, HAS),
            " the unknown target-abi ",
            quoted(side.value)
        ];
        let help = text![
            "use -mabi with one of ",
            listed(Abi::all(xlen).map(Abi::name))
        ];
        let warning = Diagnostic::warning(Code::AbiIgnored, message).with_help(help);
        findings.push(Finding::new(warning, side.modules));
    }
    each
}

fn abi_mismatches<'a>(
    merger: &Merger<'a>,
    xlen: Xlen,
    abis: &[(Module<'a>, Abi)],
) -> Vec<Finding<'a>> {
    let describe = |abi: Abi| text!["the ABI ", abi.name()];
    let remedy = |abi: Abi| text!["with -mabi=", abi.name()];
    let mut found = Vec::new();
    let mut expected = abis.first().copied();
    if let Some(clash) = merger.blame.clash(abis.iter().copied()) {
        let abi = clash.expected.value;
        expected = Some((clash.expected.modules[0], abi));
        let mut error = clash.error(Code::AbiMismatch, USES, describe, remedy(abi));
        let is_silent = |module: &&Module| {
            module
                .ir()
                .is_some_and(|ir| ir.is_thin() && ir.target_abi().is_none())
        };
        if let Some(silent) = error.blamed.iter().find(is_silent) {
            let why = " has no target-abi flag, so ThinLTO compiles it for soft float";
            error.diagnostic.notes.push(text![silent, why]);
        }
        found.push(error.over(Conflict::RiscvAbi));
    }
    let shared = merger.shared.iter().filter_map(|&module| {
        let convention = Convention::of_flags(module.elf()?.flags);
        Some((module, Abi { xlen, convention }))
    });
    if let Some(clash) = merger
        .blame
        .clash_with_first(expected.into_iter().chain(shared))
    {
        let mut error = clash.error(
            Code::AbiMismatch,
            USES,
            describe,
            remedy(clash.expected.value),
        );
        let why = "the linker does not compare the ABIs of shared libraries, so this fails only at run time";
        if !merger.linker.refuses(Conflict::RiscvSharedAbi) {
            error.diagnostic.notes.push(why.into());
        }
        found.push(error.over(Conflict::RiscvSharedAbi));
    }
    found
}

fn stack_align<'a>(
    merger: &Merger,
    sections: &[(Module<'a>, Tags)],
    compiled: &[(Module<'a>, u32)],
    findings: &mut Vec<Finding<'a>>,
) -> Option<u32> {
    let written = sections
        .iter()
        .filter_map(|(module, tags)| Some((*module, tags.stack_align?)));
    // To GNU ld, a zero states nothing.
    let written = written.filter(|&(_, bytes)| bytes != 0 || merger.linker != Linker::Gnu);
    let all = written.clone().chain(compiled.iter().copied());
    // Bitcode only follows its ABI, so objects that disagree among themselves are the cause.
    if let Some(clash) = merger
        .blame
        .clash(written)
        .or_else(|| merger.blame.clash(all.clone()))
    {
        let describe = |bytes| text!["the stack to ", bytes, " bytes"];
        let remedy = text![
            "with the -mabi of the rest, or in assembly with `.attribute stack_align, ",
            clash.expected.value,
            "`"
        ];
        let error = clash.error(
            Code::StackAlignMismatch,
            ["aligns", "align"],
            describe,
            remedy,
        );
        findings.push(error.over(Conflict::RiscvStackAlign));
    }
    all.map(|(_, bytes)| bytes).next()
}

fn atomic_abi<'a>(
    merger: &Merger,
    sections: &[(Module<'a>, Tags)],
    findings: &mut Vec<Finding<'a>>,
) -> Option<u32> {
    let all = sections
        .iter()
        .filter_map(|(module, tags)| Some((*module, tags.atomic_abi?)));
    let stated = all.filter(|&(_, abi)| abi != 0);
    let name = |abi| match abi {
        ATOMIC_A6C => text!["the atomic ABI A6C"],
        ATOMIC_A6S => text!["the atomic ABI A6S"],
        ATOMIC_A7 => text!["the atomic ABI A7"],
        _ => text!["the unknown atomic ABI ", abi],
    };
    let mut report = |code, clash: Option<Clash<'a, u32>>| {
        let remedy = text!["with a compiler that uses A6S, which fits both A6C and A7"];
        findings.extend(clash.map(|clash| {
            clash
                .error(code, USES, name, remedy)
                .over(Conflict::RiscvAtomicAbi)
        }));
    };
    let exclusive = stated
        .clone()
        .filter(|&(_, abi)| matches!(abi, ATOMIC_A6C | ATOMIC_A7));
    report(
        Code::AtomicAbiMismatch,
        merger.blame.clash(exclusive.clone()),
    );
    let first_known = stated.clone().find(|&(_, abi)| abi <= ATOMIC_A7);
    let unknown = stated.clone().filter(|&(_, abi)| abi > ATOMIC_A7);
    let clash = merger
        .blame
        .clash_with_first(first_known.into_iter().chain(unknown));
    report(Code::AtomicAbiUnknown, clash);
    exclusive.chain(stated).map(|(_, abi)| abi).next()
}

fn unread_attributes<'a>(sections: &[(Module<'a>, Tags)]) -> Vec<Finding<'a>> {
    let flawed = sections
        .iter()
        .filter_map(|(module, tags)| Some((*module, tags.flaw?)));
    let each = sides(flawed).into_iter().map(|side| {
        let what: Text = match side.value {
            AttributeFlaw::UnknownTag(tag) => text!["the unknown attribute tag ", tag],
            AttributeFlaw::Malformed(why) => text!["malformed attributes (", shortened(why), ")"],
        };
        let message = text![
            subject(&side.modules, HAS),
            " ",
            what,
            "; the linker drops the attributes after that point"
        ];
        let help =
            "link with a toolchain as new as the compiler, or remove the .attribute directive";
        let warning = Diagnostic::warning(Code::UnknownAttribute, message).with_help(help);
        Finding::new(warning, side.modules)
    });
    each.collect()
}
