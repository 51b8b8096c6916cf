//! Facts as lines of text, each beginning with its topic.

use subtarget_readers::Facts;
use subtarget_rules::ir_type::Type;
use subtarget_rules::summary::{
    AttributeValue, Body, ElfSummary, Function, Interfaces, IrSummary, KernelParameter, Reference,
    References, Referent, Signature, SymbolType, Symbols, Visibility,
};

pub(crate) fn lines(facts: &Facts) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, module) in facts.summary.modules.iter().enumerate() {
        lines.extend(module.member.iter().map(|name| format!("member {name}")));
        match &module.body {
            Body::Ir(summary) => ir(summary, &mut lines),
            Body::Elf(summary) => elf(summary, &mut lines),
        }
        lines.extend(facts.functions[index].iter().map(function));
        lines.extend(symbols(&facts.link_symbols[index]));
        lines.extend(sections(
            &facts.references[index],
            &facts.link_symbols[index],
        ));
        interfaces(&facts.interfaces[index], &mut lines);
    }
    lines
}

/// The labels whose condition holds, each after a space.
fn marks<const N: usize>(marks: [(bool, &str); N]) -> String {
    let held = marks.into_iter().filter(|(holds, _)| *holds);
    held.flat_map(|(_, label)| [" ", label]).collect()
}

fn ir(summary: &IrSummary, lines: &mut Vec<String>) {
    lines.push(format!("form {:?}", summary.form));
    let libraries = marks([(summary.names_libraries, "libraries")]);
    lines.push(format!("lto {:?}{libraries}", summary.lto));
    lines.push(format!("triple {}", summary.triple));
    for flag in summary.flags.iter() {
        let (key, behavior, value) = (&flag.key, flag.behavior, &flag.value);
        lines.push(format!("flag {key} {behavior} {value:?}"));
    }
    for (position, group) in summary.groups.iter().enumerate() {
        let mut line = format!("group {position}");
        line += &marks([(group.only_resolvers, "(resolvers)")]);
        for (key, value) in group.attributes.iter() {
            line += &format!(" {key}={value}");
        }
        lines.push(line);
    }
}

fn function((name, function): (&str, Function)) -> String {
    let marks = marks([
        (function.noinline, "noinline"),
        (function.optnone, "optnone"),
        (function.alwaysinline, "alwaysinline"),
        (function.in_comdat, "comdat"),
        (function.is_local, "local"),
    ]);
    format!("function {name:?} {}{marks}", function.group)
}

fn elf(summary: &ElfSummary, lines: &mut Vec<String>) {
    let marks = marks([
        (summary.is_64_bit, "64-bit"),
        (summary.is_big_endian, "big-endian"),
        (summary.has_code, "code"),
        (summary.names_libraries, "libraries"),
    ]);
    lines.push(format!(
        "elf {:?} machine={} flags={:#x} abi={}.{}{marks}",
        summary.kind, summary.machine, summary.flags, summary.os_abi, summary.abi_version
    ));
    for section in summary.attribute_sections.iter() {
        for subsection in &section.subsections {
            let mut line = format!("attributes {}", subsection.vendor);
            for attribute in &subsection.attributes {
                line += &match &attribute.value {
                    AttributeValue::Number(number) => format!(" {}={number}", attribute.tag),
                    AttributeValue::Text(text) => format!(" {}={text:?}", attribute.tag),
                };
            }
            lines.push(line);
        }
        lines.extend(section.flaw.iter().map(|flaw| format!("flaw {flaw:?}")));
    }
    for property in &summary.properties {
        lines.push(format!("property {:#x} {:?}", property.tag, property.data));
    }
}

fn symbols(all: &Symbols) -> Vec<String> {
    let (mut lines, groups) = (Vec::new(), signatures(all));
    for (position, (name, symbol)) in (0..).zip(all.table.iter()) {
        let (visibility, symbol_type) = (symbol.visibility, symbol.symbol_type);
        let words = [
            Some(format!("symbol {name:?} {:?}", symbol.kind)),
            (visibility != Visibility::Default).then(|| format!("{visibility:?}")),
            (symbol_type != SymbolType::Unknown).then(|| format!("{symbol_type:?}")),
            symbol
                .comdat
                .map(|at| format!("in {}", groups[at.position()])),
            all.default_version(position).map(|it| format!("@@{it}")),
            all.absolute_value(position)
                .map(|value| format!("at {value:#x}")),
        ];
        lines.push(Vec::from_iter(words.into_iter().flatten()).join(" "));
    }
    lines.extend(all.dynamic.iter().map(|it| format!("dynamic {it:?}")));
    lines.extend(all.gaps.iter().map(|gap| format!("gap {gap:?}")));
    if let Some(lto) = &all.lto {
        lines.push(format!("embedded {:?}", lto.compiler));
        lines.extend(
            symbols(&lto.symbols)
                .iter()
                .map(|it| format!("embedded {it}")),
        );
    }
    lines
}

fn signatures(symbols: &Symbols) -> Vec<&str> {
    let name = |signature| match signature {
        Signature::Symbol(at) => symbols.table.iter().nth(at as usize).unwrap().0,
        Signature::Other(name) => name,
    };
    symbols.comdats.signatures().map(name).collect()
}

fn sections(references: &References, symbols: &Symbols) -> Vec<String> {
    let graph = references.graph().unwrap_or_default();
    let names = Vec::from_iter(symbols.table.iter().map(|(name, _)| name));
    let groups = signatures(symbols);
    let reference = |reference: &Reference| {
        let mut relocations = references.relocation_names.iter();
        let relocation = relocations.find(|(way, _)| *way == reference.addressing);
        let relocation = relocation.map_or(String::new(), |(_, name)| format!(" {name}"));
        match reference.target {
            Referent::Section(at) => format!(" {at}{relocation}"),
            Referent::Symbol(at) => format!(" {}{relocation}", names[at as usize]),
        }
    };
    let mut lines = Vec::new();
    for (position, (section, references)) in (0..).zip(graph.sections()) {
        let mut line = format!("section {position} {:?}", section.retention);
        line.extend(
            section
                .comdat
                .map(|at| format!(" in {}", groups[at.position()])),
        );
        let homes = names.iter().zip(&graph.homes);
        let defined = homes.filter(|(_, home)| **home == Some(position));
        line.extend(defined.map(|(name, _)| format!(" defines {name}")));
        lines.push(line + ":" + &Vec::from_iter(references.iter().map(reference)).join(","));
    }
    lines
}

fn interfaces(interfaces: &Interfaces, lines: &mut Vec<String>) {
    let names = interfaces.vector_names.iter();
    lines.extend(names.map(|name| format!("vector {name}")));
    let spell = |id| interfaces.types.spell(id, 200);
    for kernel in &interfaces.kernels {
        let parameters = kernel.parameters.iter().map(|parameter| match *parameter {
            KernelParameter::Value(id) => spell(id),
            KernelParameter::ByRef { referent, align } => {
                format!("byref({}) align {align:?}", spell(referent))
            }
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let (name, group) = (&kernel.name, kernel.group);
        lines.push(format!("kernel {name}({parameters}) {group}"));
    }
    let first = lines.len();
    for found in &interfaces.types.0 {
        if let Type::Named { name, body } = found {
            lines.push(format!(
                "type {name} = {}",
                body.map_or("opaque".into(), spell)
            ));
        }
    }
    lines[first..].sort();
}
