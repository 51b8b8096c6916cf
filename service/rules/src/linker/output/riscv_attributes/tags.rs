//! The attributes of `.riscv.attributes` that ld.lld keeps, and the section's encoding.

use crate::arch::riscv::Isa;
use crate::linker::output::{Attribute, Section, Value, attribute_section};
use crate::summary::{AttributeFlaw, AttributeSection, Str};

const VENDOR: &str = "riscv";

pub(super) const STACK_ALIGN: u64 = 4;
pub(super) const ARCH: u64 = 5;
pub(super) const UNALIGNED_ACCESS: u64 = 6;
/// The tags of its major, minor and revision numbers.
pub(super) const PRIV_SPEC: [u64; 3] = [8, 10, 12];
const ATOMIC_ABI: u64 = 14;

#[derive(Default)]
pub(super) struct Tags<'a> {
    pub(super) stack_align: Option<u32>,
    pub(super) arch: Option<&'a Str>,
    pub(super) unaligned_access: Option<u32>,
    /// Major, minor and revision.
    pub(super) priv_spec: [Option<u32>; 3],
    pub(super) atomic_abi: Option<u32>,
    pub(super) flaw: Option<&'a AttributeFlaw>,
}

impl<'a> Tags<'a> {
    /// As ld.lld reads: a tag's first value counts, cut to 32 bits.
    pub(super) fn read(section: &'a AttributeSection, knows_atomic_abi: bool) -> Self {
        let mut tags = Self::default();
        let own = section
            .subsections
            .iter()
            .filter(|each| *each.vendor == *VENDOR);
        for attribute in own.flat_map(|each| &each.attributes) {
            let number = attribute.value.as_number();
            let slot = match attribute.tag {
                ARCH => {
                    tags.arch = tags.arch.or(attribute.value.as_text());
                    continue;
                }
                STACK_ALIGN => &mut tags.stack_align,
                UNALIGNED_ACCESS => &mut tags.unaligned_access,
                ATOMIC_ABI if knows_atomic_abi => &mut tags.atomic_abi,
                ATOMIC_ABI => {
                    static UNKNOWN: AttributeFlaw = AttributeFlaw::UnknownTag(ATOMIC_ABI);
                    tags.flaw = Some(&UNKNOWN);
                    return tags;
                }
                tag => match PRIV_SPEC.iter().position(|&part| part == tag) {
                    Some(part) => &mut tags.priv_spec[part],
                    None => continue,
                },
            };
            *slot = slot.or(number.map(|number| number as u32));
            // The linker keeps such a value, and reads no further.
            if attribute.tag == UNALIGNED_ACCESS && number > Some(1) {
                return tags;
            }
        }
        tags.flaw = section.flaw.as_ref();
        tags
    }

    /// Merges the tags over which no link can fail.
    pub(super) fn merge_unchecked(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let agreed = |part: usize| {
            let mut stated = all.clone().filter_map(|tags| tags.priv_spec[part]);
            stated
                .next()
                .filter(|&first| stated.all(|later| later == first))
        };
        let unaligned = all.clone().filter_map(|tags| tags.unaligned_access);
        Self {
            unaligned_access: unaligned.reduce(|a, b| a | b),
            priv_spec: [0, 1, 2].map(agreed),
            ..Self::default()
        }
    }

    /// In ld.lld's order, without zeros.
    pub(super) fn write(&self, arch: Option<&Isa>) -> Section {
        let numbers = [
            (ATOMIC_ABI, self.atomic_abi),
            (STACK_ALIGN, self.stack_align),
            (UNALIGNED_ACCESS, self.unaligned_access),
        ];
        let numbers = numbers
            .into_iter()
            .chain(PRIV_SPEC.into_iter().zip(self.priv_spec));
        let numbers = numbers.filter_map(|(tag, number)| {
            let number = number.filter(|&number| number != 0)?;
            Some((tag, Value::Number(number.into())))
        });
        section(numbers.chain(arch.map(|isa| (ARCH, Value::Text(isa.to_string())))))
    }
}

fn name(tag: u64) -> &'static str {
    match tag {
        STACK_ALIGN => "Tag_RISCV_stack_align",
        ARCH => "Tag_RISCV_arch",
        UNALIGNED_ACCESS => "Tag_RISCV_unaligned_access",
        8 => "Tag_RISCV_priv_spec",
        10 => "Tag_RISCV_priv_spec_minor",
        12 => "Tag_RISCV_priv_spec_revision",
        ATOMIC_ABI => "Tag_RISCV_atomic_abi",
        _ => "",
    }
}

/// The section that holds these attributes, in this order.
pub(super) fn section(values: impl IntoIterator<Item = (u64, Value)>) -> Section {
    let attributes = values.into_iter().map(|(tag, value)| Attribute {
        tag: tag as u32,
        name: name(tag),
        value,
    });
    attribute_section::encode(".riscv.attributes", VENDOR, attributes.collect(), false)
}
