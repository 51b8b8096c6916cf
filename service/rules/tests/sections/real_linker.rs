//! Turns summaries into real files, and links those with ld.lld.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use subtarget_rules::Toolchain;
use subtarget_rules::summary::*;

/// The shared object that ld.lld makes, unless it refuses.
pub(crate) fn link(toolchain: Toolchain, files: &[ModuleSummary]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let run = |tool: &str, arguments: &[&str]| {
        let mut command = Command::new(format!("{tool}-{}", toolchain.major()));
        command
            .args(arguments)
            .current_dir(&folder)
            .output()
            .unwrap()
    };
    let names: Vec<_> = (0..files.len()).map(|at| format!("{at}.o")).collect();
    for (at, (file, name)) in files.iter().zip(&names).enumerate() {
        let (source, tool, options): (_, _, &[&str]) = match &file.body {
            Body::Elf(elf) => (yaml(elf), "yaml2obj", &[]),
            Body::Ir(ir) if ir.is_thin() => (ir_text(ir, at), "opt", &["-module-summary"]),
            Body::Ir(ir) => (ir_text(ir, at), "opt", &[]),
        };
        fs::write(folder.path().join("source"), source).unwrap();
        let made = run(tool, &[options, &["source", "-o", name]].concat());
        assert!(made.status.success(), "{made:?}");
        if let Body::Elf(elf) = &file.body {
            // yaml2obj takes flags only by name.
            let mut bytes = fs::read(folder.path().join(name)).unwrap();
            bytes[flags_at(elf.is_64_bit)].copy_from_slice(&elf.flags.to_le_bytes());
            fs::write(folder.path().join(name), bytes).unwrap();
        }
    }
    let inputs: Vec<&str> = names.iter().map(String::as_str).collect();
    let linked = run("ld.lld", &[&["-shared", "-o", "out"], &inputs[..]].concat());
    let output = folder.path().join("out");
    linked.status.success().then(|| fs::read(output).unwrap())
}

pub(crate) fn flags_at(is_64_bit: bool) -> std::ops::Range<usize> {
    if is_64_bit { 48..52 } else { 36..40 }
}

fn ir_text(ir: &IrSummary, serial: usize) -> String {
    let mut text = format!("target triple = \"{}\"\n", ir.triple);
    for (at, group) in ir.groups.iter().enumerate() {
        let pairs = group
            .attributes
            .iter()
            .map(|(key, value)| format!("{key:?}={value:?} "));
        let attributes: String = pairs.collect();
        writeln!(
            text,
            "define void @f{serial}_{at}() {attributes}{{ ret void }}"
        )
        .unwrap();
    }
    for (
        at,
        ModuleFlag {
            behavior,
            key,
            value,
        },
    ) in ir.flags.iter().enumerate()
    {
        let value = match value {
            FlagValue::Integer { value, .. } => format!("i32 {value}"),
            FlagValue::Text(text) => format!("!{text:?}"),
            FlagValue::List(list) => format!("!{{!{:?}}}", list[0]),
            other => panic!("no case has {other:?}"),
        };
        writeln!(text, "!{at} = !{{i32 {behavior}, !{key:?}, {value}}}").unwrap();
        writeln!(text, "!llvm.module.flags = !{{!{at}}}").unwrap();
    }
    text
}

fn yaml(elf: &ElfSummary) -> String {
    let class = if elf.is_64_bit { 64 } else { 32 };
    let kind = if elf.kind == ElfKind::Shared {
        "DYN"
    } else {
        "REL"
    };
    let mut yaml = format!(
        "--- !ELF\nFileHeader: {{ Class: ELFCLASS{class}, Data: ELFDATA2LSB, Type: ET_{kind}, \
         Machine: {}, OSABI: {}, ABIVersion: {} }}\nSections:\n- {{ Name: .text, Type: SHT_PROGBITS }}\n",
        elf.machine, elf.os_abi, elf.abi_version
    );
    let mut add = |name: &str, kind: u32, content: Vec<u8>| {
        let hex: String = content.iter().map(|byte| format!("{byte:02x}")).collect();
        let fields = format!("Name: {name}, Type: {kind}, AddressAlign: 8, Content: '{hex}'");
        writeln!(yaml, "- {{ {fields} }}").unwrap();
    };
    for section in elf.attribute_sections.iter() {
        let name = if elf.machine == 243 {
            ".riscv.attributes"
        } else {
            ".ARM.attributes"
        };
        let subsections = section.subsections.iter().flat_map(subsection);
        add(
            name,
            0x7000_0003,
            [b'A'].into_iter().chain(subsections).collect(),
        );
    }
    if !elf.properties.is_empty() {
        add(".note.gnu.property", 7, note(&elf.properties));
    }
    yaml
}

fn length(bytes: usize) -> [u8; 4] {
    u32::try_from(bytes).unwrap().to_le_bytes()
}

fn subsection(subsection: &AttributeSubsection) -> Vec<u8> {
    let mut body = Vec::new();
    for BuildAttribute { tag, value } in &subsection.attributes {
        body.push(*tag as u8);
        match value {
            AttributeValue::Number(number @ ..128) => body.push(*number as u8),
            AttributeValue::Number(number) => {
                body.extend([*number as u8 | 128, (number >> 7) as u8])
            }
            AttributeValue::Text(text) => body.extend(text.bytes().chain([0])),
        }
    }
    let header = match &*subsection.vendor {
        "riscv" => [&[1][..], &length(5 + body.len())].concat(),
        vendor => vec![u8::from(vendor != "aeabi_pauthabi"), 0],
    };
    let rest = [subsection.vendor.as_bytes(), &[0], &header, &body].concat();
    [&length(4 + rest.len())[..], &rest].concat()
}

fn note(properties: &[GnuProperty]) -> Vec<u8> {
    let mut body = Vec::new();
    for GnuProperty { tag, data } in properties {
        body.extend([&tag.to_le_bytes()[..], &length(data.len()), data].concat());
        body.resize(body.len().next_multiple_of(8), 0);
    }
    [
        &length(4)[..],
        &length(body.len()),
        &length(5),
        b"GNU\0",
        &body,
    ]
    .concat()
}
