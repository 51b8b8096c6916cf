//! `.note.gnu.property`: protections that hold only if every module has them.

use super::properties::{Dialect, PauthAbi, Properties};
use super::{Attribute, Merger, Output, Section, Value};
use crate::arch::Machine;
use crate::finding::{Conflict, Finding, sides};
use crate::summary::Module;
use crate::wording::{HAS, USES, listed, subject};
use crate::{Code, Diagnostic, text};

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;

pub(super) fn merge<'a>(merger: &Merger<'a>, output: &mut Output<'a>) {
    let Some(dialect) = Dialect::of(merger.toolchain, merger.target) else {
        return;
    };
    let read = |&module: &Module<'a>| (module, dialect.read(merger.toolchain, module));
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
    let pauth_abis = each
        .iter()
        .filter_map(|&(module, read)| Some((module, read.pauth?)));
    if let Some(clash) = merger.blame.clash(pauth_abis.clone()) {
        let describe = |abi: PauthAbi| text!["the PAuth ABI of ", abi.to_string()];
        let remedy = text!["with the same -fptrauth options and platform as the rest"];
        let error = clash.error(Code::PauthMismatch, USES, describe, remedy);
        output.findings.push(error.over(Conflict::Properties));
    }
    output.findings.extend(dropped_protections(dialect, &each));

    let word = each.iter().map(|(_, read)| read.word).reduce(|a, b| a & b);
    let pauth = pauth_abis.map(|(_, abi)| abi).next();
    output
        .sections
        .extend(note(merger.machine, dialect, word.unwrap_or(0), pauth));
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

fn dropped_protections<'a>(
    dialect: Dialect,
    each: &[(Module<'a>, Properties)],
) -> Vec<Finding<'a>> {
    let named = dialect.protections().iter().filter_map(|protection| {
        let (name, option) = protection.reported_as?;
        let modules = |has_it: bool| {
            let those = each
                .iter()
                .filter(|(_, read)| (read.word & protection.bit != 0) == has_it);
            those.map(|&(module, _)| module).collect::<Vec<_>>()
        };
        let having =
            Some(modules(true)).filter(|having| (1..each.len()).contains(&having.len()))?;
        let bare = modules(false);
        let message = text![
            "the output loses ",
            name,
            ": ",
            subject(&bare, ["lacks", "lack"]),
            " it, though ",
            subject(&having, HAS),
            " it"
        ];
        let help = text![
            "rebuild ",
            listed(&bare),
            " with ",
            option,
            "; assembly must carry its own .note.gnu.property"
        ];
        let warning = Diagnostic::warning(Code::ProtectionDropped, message).with_help(help);
        Some(Finding::new(warning, bare))
    });
    named.collect()
}

fn note(machine: Machine, dialect: Dialect, word: u32, pauth: Option<PauthAbi>) -> Option<Section> {
    let Machine::Elf {
        is_64_bit,
        is_big_endian,
        ..
    } = machine
    else {
        return None;
    };
    let put = |bytes: &mut Vec<u8>, number: u64, size: usize| match is_big_endian {
        true => bytes.extend(&number.to_be_bytes()[8 - size..]),
        false => bytes.extend(&number.to_le_bytes()[..size]),
    };
    let (mut body, mut attributes) = (Vec::new(), Vec::new());
    let mut property = |(tag, name), numbers: &[u64], size: usize, value| {
        put(&mut body, u64::from(tag), 4);
        put(&mut body, (numbers.len() * size) as u64, 4);
        numbers
            .iter()
            .for_each(|&number| put(&mut body, number, size));
        body.resize(
            body.len().next_multiple_of(if is_64_bit { 8 } else { 4 }),
            0,
        );
        attributes.push(Attribute { tag, name, value });
    };
    if word != 0 {
        property(
            dialect.word_property(),
            &[word.into()],
            4,
            Value::Number(word.into()),
        );
    }
    if let Some(abi) = pauth {
        let value = Value::Text(abi.to_string());
        property(PauthAbi::PROPERTY, &[abi.platform, abi.version], 8, value);
    }
    let mut content = Vec::new();
    for field in [4, body.len() as u64, NT_GNU_PROPERTY_TYPE_0.into()] {
        put(&mut content, field, 4);
    }
    content.extend(b"GNU\0".iter().chain(&body));
    (!body.is_empty()).then_some(Section {
        name: ".note.gnu.property",
        content,
        attributes,
    })
}
