//! The attributes of `.riscv.attributes` that ld.lld keeps.

use crate::arch::riscv::Isa;
use crate::linker::output::{Attribute, Section, Value};
use crate::summary::{AttributeFlaw, AttributeSection, Str};

const VENDOR: &str = "riscv";
const TAG_FILE: u8 = 1;
const STACK_ALIGN: u8 = 4;
const ARCH: u8 = 5;
const UNALIGNED_ACCESS: u8 = 6;
const PRIV_SPEC: u8 = 8;
const PRIV_SPEC_MINOR: u8 = 10;
const PRIV_SPEC_REVISION: u8 = 12;
const ATOMIC_ABI: u8 = 14;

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
    /// As the linker reads: a tag's first value counts, cut to 32 bits.
    pub(super) fn read(section: &'a AttributeSection) -> Self {
        let mut tags = Self::default();
        let own = section
            .subsections
            .iter()
            .filter(|each| *each.vendor == *VENDOR);
        for attribute in own.flat_map(|each| &each.attributes) {
            let number = attribute.value.as_number();
            let slot = match u8::try_from(attribute.tag) {
                Ok(ARCH) => {
                    tags.arch = tags.arch.or(attribute.value.as_text());
                    continue;
                }
                Ok(STACK_ALIGN) => &mut tags.stack_align,
                Ok(UNALIGNED_ACCESS) => &mut tags.unaligned_access,
                Ok(PRIV_SPEC) => &mut tags.priv_spec[0],
                Ok(PRIV_SPEC_MINOR) => &mut tags.priv_spec[1],
                Ok(PRIV_SPEC_REVISION) => &mut tags.priv_spec[2],
                Ok(ATOMIC_ABI) => &mut tags.atomic_abi,
                _ => continue,
            };
            *slot = slot.or(number.map(|number| number as u32));
            // The linker keeps such a value, and reads no further.
            if attribute.tag == UNALIGNED_ACCESS.into() && number > Some(1) {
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

    /// In the linker's order, without zeros.
    pub(super) fn write(&self, arch: Option<&Isa>) -> Section {
        let numbers = [
            (ATOMIC_ABI, "Tag_RISCV_atomic_abi", self.atomic_abi),
            (STACK_ALIGN, "Tag_RISCV_stack_align", self.stack_align),
            (
                UNALIGNED_ACCESS,
                "Tag_RISCV_unaligned_access",
                self.unaligned_access,
            ),
            (PRIV_SPEC, "Tag_RISCV_priv_spec", self.priv_spec[0]),
            (
                PRIV_SPEC_MINOR,
                "Tag_RISCV_priv_spec_minor",
                self.priv_spec[1],
            ),
            (
                PRIV_SPEC_REVISION,
                "Tag_RISCV_priv_spec_revision",
                self.priv_spec[2],
            ),
        ];
        let numbers = numbers.into_iter().filter_map(|(tag, name, number)| {
            let number = number.filter(|&number| number != 0)?;
            Some((tag, name, Value::Number(number.into())))
        });
        let arch = arch.map(|isa| (ARCH, "Tag_RISCV_arch", Value::Text(isa.to_string())));
        let (mut body, mut attributes) = (Vec::new(), Vec::new());
        for (tag, name, value) in numbers.chain(arch) {
            body.push(tag);
            match &value {
                Value::Number(number) => push_uleb128(&mut body, *number),
                Value::Text(text) => body.extend(text.bytes().chain([0])),
            }
            let tag = tag.into();
            attributes.push(Attribute { tag, name, value });
        }
        // Each length counts the bytes from the start of its own header.
        let length = |header: usize, rest: &[u8]| ((header + 4 + rest.len()) as u32).to_le_bytes();
        let file = [&[TAG_FILE][..], &length(1, &body), &body].concat();
        let subsection = [VENDOR.as_bytes(), &[0], &file].concat();
        Section {
            name: ".riscv.attributes",
            content: [&b"A"[..], &length(0, &subsection), &subsection].concat(),
            attributes,
        }
    }
}

fn push_uleb128(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
