//! The encoding of build attributes that RISC-V and 32-bit Arm share.

use super::{Attribute, Section, Value};

const TAG_FILE: u8 = 1;
/// Arm's `Tag_compatibility` has a number and then the name of a toolchain.
const ARM_COMPATIBILITY: (&str, u32) = ("aeabi", 32);

/// The section that holds these attributes of one vendor, in this order.
pub(super) fn encode(
    name: &'static str,
    vendor: &str,
    attributes: Vec<Attribute>,
    is_big_endian: bool,
) -> Section {
    let mut body = Vec::new();
    for Attribute { tag, value, .. } in &attributes {
        push_uleb128(&mut body, (*tag).into());
        match value {
            Value::Number(number) => push_uleb128(&mut body, *number),
            Value::Text(text) => body.extend(text.bytes().chain([0])),
        }
        if (vendor, *tag) == ARM_COMPATIBILITY {
            body.extend_from_slice(if *value == Value::Number(0) {
                b"\0"
            } else {
                b"gnu\0"
            });
        }
    }
    let to_bytes = if is_big_endian {
        u32::to_be_bytes
    } else {
        u32::to_le_bytes
    };
    // Each length counts the bytes from the start of its own header.
    let length = |header: usize, rest: &[u8]| to_bytes((header + 4 + rest.len()) as u32);
    let file = [&[TAG_FILE][..], &length(1, &body), &body].concat();
    let subsection = [vendor.as_bytes(), &[0], &file].concat();
    Section {
        name,
        content: [&b"A"[..], &length(0, &subsection), &subsection].concat(),
        attributes,
    }
}

fn push_uleb128(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}
