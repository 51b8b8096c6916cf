//! 32-bit Arm: the `.ARM.attributes` and `e_flags` of the output.
//!
//! GNU ld merges the attributes and refuses conflicts. ld.lld copies those of the first object, and
//! compares only the float ABI.

mod conflicts;
mod float_abi;
mod gnu;

use super::{Attribute, Merger, Output, Section, Value, attribute_section};
use crate::Toolchain;
use crate::arch::arm::{self, Tags, tag};
use crate::arch::{FunctionTarget, Target, Triple};
use crate::linker::Linker;
use crate::summary::{AttributeValue, Body, IrSummary, Module};

const EF_SOFT_FLOAT: u32 = 0x200;
const EF_HARD_FLOAT: u32 = 0x400;

/// A module, with the attributes that a linker finds in it or in the object that LTO makes of it.
type Input<'a> = (Module<'a>, Tags);

pub(super) fn merge<'a>(merger: &Merger<'a>, output: &mut Output<'a>) {
    let tagged = merger
        .linked
        .iter()
        .chain(&merger.shared)
        .filter_map(|&module| {
            let tags = match &module.summary.body {
                Body::Elf(elf) if elf.attribute_sections.is_empty() => return None,
                Body::Elf(elf) => Tags::of(elf),
                Body::Ir(ir) => tags_after_lto(merger.toolchain, ir),
            };
            Some((module, tags))
        });
    let inputs: Vec<Input> = tagged.collect();
    let mut in_order = Vec::from_iter(&inputs);
    in_order.sort_by_key(|(module, _)| module.input);
    let merged = gnu::merge(in_order.iter().map(|(_, tags)| tags));

    output.findings.extend(float_abi::mismatch(merger, &inputs));
    output.findings.extend(
        merged
            .conflicts
            .iter()
            .filter_map(|&tag| conflicts::refused_by_gnu_ld(merger, &inputs, tag)),
    );
    output.findings.extend(conflicts::eabi_versions(merger));
    output
        .findings
        .extend(conflicts::type_sizes(merger, &inputs));
    output
        .findings
        .extend(conflicts::arm_state_for_thumb_only(merger, &inputs));

    let first_object = merger.linked.iter().find_map(|module| {
        module
            .elf()
            .filter(|elf| !elf.attribute_sections.is_empty())
    });
    let (attributes, float_flag) = match merger.linker {
        Linker::Gnu | Linker::Gold => {
            let is_whole =
                first_object.is_some() && inputs.iter().all(|(module, _)| module.elf().is_some());
            let is_hard = merged.tags.number(tag::VFP_ARGS) == Tags::VFP_REGISTERS;
            (
                is_whole.then(|| gnu::in_written_order(&merged.tags)),
                if is_hard {
                    EF_HARD_FLOAT
                } else {
                    EF_SOFT_FLOAT
                },
            )
        }
        Linker::Lld => {
            let linked = inputs
                .iter()
                .filter(|(module, _)| module.is_linked_in() || merger.shared.is_empty());
            let stated = linked
                .filter_map(|(_, tags)| tags.stated(tag::VFP_ARGS))
                .find(|&it| it != Tags::FITS_ALL);
            let flag = match stated.unwrap_or(Tags::CORE_REGISTERS) {
                Tags::CORE_REGISTERS => EF_SOFT_FLOAT,
                Tags::VFP_REGISTERS => EF_HARD_FLOAT,
                _ => 0,
            };
            let own = first_object.map(|elf| {
                elf.attributes("aeabi")
                    .map(|it| (it.tag, &it.value))
                    .collect()
            });
            (own, flag)
        }
        Linker::Mold => (None, 0),
    };
    output.elf_flags = arm::EF_EABI_5 | float_flag;
    let is_big_endian = first_object.is_some_and(|elf| elf.is_big_endian);
    output.sections.extend(
        attributes
            .filter(|all| !all.is_empty())
            .map(|all| section(&all, is_big_endian)),
    );
}

/// Those over which linkers can fail. Code generation takes the float ABI from the triple alone.
fn tags_after_lto(toolchain: Toolchain, ir: &IrSummary) -> Tags {
    let triple = Triple::parse(&ir.triple);
    let features = match ir.groups.first() {
        Some(group) => {
            FunctionTarget::of(ir, group)
                .resolve(toolchain, Target::Arm)
                .features
        }
        None => Target::Arm.resolve(toolchain, &triple, "", &[]).features,
    };
    let mut tags = Tags::of_features(&Target::Arm.back_end(toolchain).features, features);
    tags.set(tag::FP_NUMBER_MODEL, 3);
    if arm::is_hard_float(&triple) {
        tags.set(tag::VFP_ARGS, Tags::VFP_REGISTERS);
    }
    tags.set(tag::WCHAR, ir.integer_flag("wchar_size").unwrap_or(0));
    tags.set(
        tag::ENUM_SIZE,
        ir.integer_flag("min_enum_size")
            .map_or(0, |bytes| if bytes == 1 { 1 } else { 2 }),
    );
    tags
}

fn section(all: &[(u64, &AttributeValue)], is_big_endian: bool) -> Section {
    let attributes = all.iter().map(|&(number, value)| Attribute {
        tag: number as u32,
        name: tag::name(number).unwrap_or_default(),
        value: match value {
            AttributeValue::Number(number) => Value::Number(*number),
            AttributeValue::Text(text) => Value::Text(text.to_string()),
        },
    });
    attribute_section::encode(
        ".ARM.attributes",
        "aeabi",
        attributes.collect(),
        is_big_endian,
    )
}
