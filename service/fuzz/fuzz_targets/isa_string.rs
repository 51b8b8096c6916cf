//! RISC-V ISA strings: as `-march`, as a baseline, and as files record them, one for each line.

#![no_main]

use std::hint::black_box;

use subtarget_rules::check::{attributes, merge};
use subtarget_rules::summary::{
    AttributeSection, AttributeSubsection, AttributeValue, Body, BuildAttribute, ElfKind,
    ElfSummary, FileSummary, ModuleSummary,
};
use subtarget_rules::{Toolchain, abi, is_sound};

fn object(arch: &str, is_64_bit: bool) -> ModuleSummary {
    const EM_RISCV: u16 = 243;
    const TAG_RISCV_ARCH: u64 = 5;
    let section = AttributeSection {
        subsections: vec![AttributeSubsection {
            vendor: "riscv".into(),
            attributes: vec![BuildAttribute {
                tag: TAG_RISCV_ARCH,
                value: AttributeValue::Text(arch.into()),
            }],
        }],
        flaw: None,
    };
    ModuleSummary {
        member: None,
        body: Body::Elf(ElfSummary {
            kind: ElfKind::Relocatable,
            is_64_bit,
            is_big_endian: false,
            machine: EM_RISCV,
            flags: 0,
            os_abi: 0,
            abi_version: 0,
            has_code: true,
            names_libraries: false,
            attribute_sections: [section].into(),
            properties: Vec::new(),
        }),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let toolchain = Toolchain::ALL[text.len() % Toolchain::ALL.len()];
    let is_64_bit = !text.starts_with("rv32");
    let first = text.lines().next().unwrap_or_default();
    let query = abi::Query {
        triple: if is_64_bit { "riscv64" } else { "riscv32" },
        arch: first,
        ..abi::Query::default()
    };
    let target = abi::compute(toolchain, &query).unwrap();
    assert_eq!(is_sound(&target.diagnostics), !target.arch.is_empty());

    let archs = text.lines().chain([target.arch.as_str()]);
    let file = FileSummary {
        modules: archs.map(|arch| object(arch, is_64_bit)).collect(),
    };
    let modules = [&file];
    black_box(
        attributes::resolve(
            Default::default(),
            None,
            toolchain,
            &modules,
            Default::default(),
        )
        .unwrap(),
    );
    for baseline in ["", first] {
        let input = merge::MergeInput {
            summary: &file,
            symbols: &[],
            dispatched: Default::default(),
        };
        let code = subtarget_rules::summary::DecodedCode::default();
        black_box(merge::merge(toolchain, &[input], baseline, &code, Default::default()).ok());
    }
});
