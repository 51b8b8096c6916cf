//! `.note.gnu.property`: protections that hold only if every module has them.

use std::collections::BTreeMap;

use super::gnu_properties::{self, Number};
use super::properties::{Dialect, PauthAbi, Properties};
use super::{Attribute, Merger, Output, Section, Value, protections};
use crate::arch::Machine;
use crate::finding::{Conflict, Finding, sides};
use crate::linker::Linker;
use crate::summary::Module;
use crate::wording::USES;
use crate::{Code, text};

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
const GCS: u32 = 4;

pub(super) fn merge<'a>(merger: &Merger<'a>, output: &mut Output<'a>) {
    let Some(dialect) = Dialect::of(merger) else {
        return;
    };
    let read = |&module: &Module<'a>| (module, dialect.read(merger, module));
    let mut each: Vec<_> = merger.linked.iter().map(read).collect();
    share_within_full_lto(dialect, &mut each);
    let flawed = each
        .iter()
        .filter_map(|&(module, read)| Some((module, read.flaw?)));
    for side in sides(flawed) {
        let error = side.value.error(&side.modules);
        output
            .findings
            .push(Finding::new(error, side.modules).over(Conflict::Properties));
    }
    let knows_pauth = merger.linker != Linker::Lld || merger.toolchain.release().links_pauth_abi;
    let pauth_abis = each
        .iter()
        .filter(|_| knows_pauth)
        .filter_map(|&(module, read)| Some((module, read.pauth?)));
    if let Some(clash) = merger.blame.clash(pauth_abis.clone()) {
        let describe = |abi: PauthAbi| text!["the PAuth ABI of ", abi.to_string()];
        let remedy = text!["with the same -fptrauth options and platform as the rest"];
        let error = clash.error(Code::PauthMismatch, USES, describe, remedy);
        output.findings.push(error.over(Conflict::Properties));
    }
    output
        .findings
        .extend(protections::dropped(merger, dialect, &each));

    let word = each.iter().map(|(_, read)| read.word).reduce(|a, b| a & b);
    let bits = dialect
        .protections()
        .iter()
        .map(|protection| protection.bit);
    let forced: u32 = bits
        .filter(|&bit| merger.demand(dialect, bit).is_forced)
        .sum();
    let word = word.unwrap_or(0) | forced;
    let pauth = pauth_abis.map(|(_, abi)| abi).next();
    output
        .sections
        .extend(section(merger.machine, notes(merger, dialect, word, pauth)));
}

fn notes(
    merger: &Merger,
    dialect: Dialect,
    mut word: u32,
    pauth: Option<PauthAbi>,
) -> Vec<Vec<Property>> {
    let listed = |numbers: BTreeMap<u32, Number>| {
        let each = numbers.into_iter();
        Vec::from_iter(each.map(|(tag, number)| Property::number(dialect, tag, number)))
    };
    match (merger.linker, dialect) {
        (Linker::Mold, Dialect::Aarch64 | Dialect::Riscv) => return Vec::new(),
        // Older releases do not know the properties of RISC-V, and copy every input's note.
        (Linker::Gnu, Dialect::Riscv) if merger.version < (2, 45) => {
            let objects = merger.linked.iter().filter_map(|module| module.elf());
            return objects.map(gnu_properties::numbers).map(listed).collect();
        }
        (_, Dialect::Aarch64) if merger.keyword("gcs=never").is_some() => word &= !GCS,
        _ => {}
    }
    let mut numbers = gnu_properties::merge(merger, dialect);
    numbers.extend((word != 0).then_some((dialect.word_property().0, (word.into(), 4))));
    let mut note = listed(numbers);
    note.extend(
        pauth
            .filter(|_| merger.linker == Linker::Lld)
            .map(Property::pauth),
    );
    vec![note]
}

/// Full LTO merges module flags, and so lends protections to some modules that have none.
fn share_within_full_lto(dialect: Dialect, each: &mut [(Module, Properties)]) {
    let full = each.iter_mut().filter_map(|(module, read)| {
        let ir = module.ir().filter(|ir| !ir.is_thin())?;
        Some((!ir.flags.is_empty(), &mut read.word))
    });
    let full: Vec<_> = full.collect();
    // The x86 back end asks only whether a flag is there. Elsewhere the least value counts, among
    // the modules that have any flag at all.
    let is_x86 = dialect == Dialect::X86;
    let words = full
        .iter()
        .filter(|(has_flags, _)| *has_flags)
        .map(|(_, word)| **word);
    let merged = words.reduce(|a, b| if is_x86 { a | b } else { a & b });
    for (_, word) in full
        .into_iter()
        .filter(|(has_flags, _)| is_x86 || !has_flags)
    {
        *word = merged.unwrap_or(0);
    }
}

/// One entry of a note.
struct Property {
    tag: u32,
    name: &'static str,
    /// Each number comes with its size in bytes.
    numbers: Vec<Number>,
    value: Value,
}

impl Property {
    fn number(dialect: Dialect, tag: u32, number: Number) -> Self {
        let (word_tag, word_name) = dialect.word_property();
        Self {
            tag,
            name: if tag == word_tag {
                word_name
            } else {
                gnu_properties::name(tag)
            },
            numbers: vec![number],
            value: Value::Number(number.0),
        }
    }

    fn pauth(abi: PauthAbi) -> Self {
        let (tag, name) = PauthAbi::PROPERTY;
        Self {
            tag,
            name,
            numbers: vec![(abi.platform, 8), (abi.version, 8)],
            value: Value::Text(abi.to_string()),
        }
    }
}

/// Each list that is not empty becomes a note of the section.
fn section(machine: Machine, notes: Vec<Vec<Property>>) -> Option<Section> {
    let Machine::Elf {
        is_64_bit,
        is_big_endian,
        ..
    } = machine
    else {
        return None;
    };
    let put = |bytes: &mut Vec<u8>, (number, size): Number| match is_big_endian {
        true => bytes.extend(&number.to_be_bytes()[8 - size..]),
        false => bytes.extend(&number.to_le_bytes()[..size]),
    };
    let (mut content, mut attributes) = (Vec::new(), Vec::new());
    for properties in notes.into_iter().filter(|note| !note.is_empty()) {
        let mut body = Vec::new();
        for Property {
            tag,
            name,
            numbers,
            value,
        } in properties
        {
            let size = numbers.iter().map(|(_, size)| *size as u64).sum();
            for number in [(tag.into(), 4), (size, 4)].into_iter().chain(numbers) {
                put(&mut body, number);
            }
            body.resize(
                body.len().next_multiple_of(if is_64_bit { 8 } else { 4 }),
                0,
            );
            attributes.push(Attribute { tag, name, value });
        }
        for field in [4, body.len() as u64, NT_GNU_PROPERTY_TYPE_0.into()] {
            put(&mut content, (field, 4));
        }
        content.extend(b"GNU\0".iter().chain(&body));
    }
    (!content.is_empty()).then_some(Section {
        name: ".note.gnu.property",
        content,
        attributes,
    })
}
