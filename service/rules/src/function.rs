//! Function attributes: what linking a device library does to them, and what they mean for
//! inlining.

mod denormal;
mod features;
mod inlining;
mod library;
mod merging;

pub use inlining::{Inlining, check_inlining};
pub use library::{
    FloatAttributes, FloatOptions, LibraryStep, ResolvedGroup, ResolvedLibrary, resolve_library,
};

use crate::summary::{Attributes, Body, FileSummary, IrSummary, ModuleSummary};
use crate::{Refusal, Text, text};

const APPROX_FUNC: &str = "approx-func-fp-math";
const LESS_PRECISE_FMAD: &str = "less-precise-fpmad";
const NO_INFS: &str = "no-infs-fp-math";
const NO_NANS: &str = "no-nans-fp-math";
const NO_SIGNED_ZEROS: &str = "no-signed-zeros-fp-math";
const UNSAFE: &str = "unsafe-fp-math";
const STRICTFP: &str = "strictfp";

fn value<'a>(attributes: &'a Attributes, key: &str) -> Option<&'a str> {
    attributes.get(key).map(|value| &**value)
}

fn is_true(attributes: &Attributes, key: &str) -> bool {
    value(attributes, key) == Some("true")
}

/// An attribute's value as a number, whose prefix gives its base.
pub(crate) fn parse_number(value: &str) -> Option<u64> {
    let (radix, digits) = match value.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &value[2..]),
        [b'0', b'b' | b'B', ..] => (2, &value[2..]),
        [b'0', b'o', ..] => (8, &value[2..]),
        [b'0', ..] => (8, value),
        _ => (10, value),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))
}

/// The IR module that `file`, input 0, must be in order to have what is `wanted`.
pub(crate) fn sole_ir<'a>(file: &'a FileSummary, wanted: &str) -> Result<&'a IrSummary, Refusal> {
    let found = match file.modules.as_slice() {
        [ModuleSummary { member: None, body }] => match body {
            Body::Ir(ir) => return Ok(ir),
            Body::Elf(_) => "an ELF file",
        },
        _ => "an archive",
    };
    Err(Refusal::unsupported(
        0,
        text![
            Text::input(0),
            " is ",
            found,
            "; ",
            wanted,
            " are read from one bitcode or IR text module"
        ],
    ))
}
