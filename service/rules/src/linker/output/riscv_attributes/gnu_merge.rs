//! `.riscv.attributes` as GNU ld and mold merge it: one input after another, with no extension
//! implied, and the first input's string left as it is until another joins it.

use std::collections::BTreeMap;

use super::tags::{self, ARCH, PRIV_SPEC, STACK_ALIGN, UNALIGNED_ACCESS};
use crate::arch::riscv::Isa;
use crate::finding::{Conflict, Finding, sides};
use crate::linker::Linker;
use crate::linker::output::{Merger, Output, Value};
use crate::summary::{AttributeFlaw, AttributeValue, Module};
use crate::wording::{HAS, quoted, subject};
use crate::{Code, Diagnostic, Text, text};

/// The order of single letters, and of `z…` extensions by their second letter.
const LETTER_ORDER: &str = "eigmafdqlcbkjtpvnh";
/// Extensions that bring floating-point registers, and those that do without them.
const WITH_REGISTERS: &str = "f d q v zfh zfhmin zve32f zve64f zve64d";
const WITHOUT_REGISTERS: &str = "zfinx zdinx zqinx zhinx zhinxmin";

/// Attributes by tag. A zero is the same as none.
type Attributes = BTreeMap<u64, Value>;

/// `compiled` are the objects that LTO makes, each with its stack alignment.
pub(super) fn merge<'a>(merger: &Merger<'a>, compiled: &[(&Isa, u32)], output: &mut Output<'a>) {
    let objects = merger.linked.iter().copied();
    let objects = objects.filter_map(|module| Some((module, attributes_of(module)?)));
    let ir = merger.linked.iter().copied().find(|it| it.ir().is_some());
    let compiled = compiled.iter().filter_map(|(isa, stack_align)| {
        let arch = (ARCH, Value::Text(isa.to_string()));
        let stack_align = (STACK_ALIGN, Value::Number((*stack_align).into()));
        Some((ir?, Attributes::from([stack_align, arch])))
    });
    let inputs: Vec<_> = objects.chain(compiled).collect();
    let Some(((_, first), later)) = inputs.split_first() else {
        return;
    };
    let mut merged = Merged {
        merger,
        attributes: first.clone(),
        last_arch: None,
    };
    for (at, (module, attributes)) in later.iter().enumerate() {
        match merged.add(attributes) {
            Ok(None) => {}
            Ok(Some(warning)) => {
                let message = text![module, " ", warning];
                let help = "build all files for one version of the privileged specification";
                let warning = Diagnostic::warning(Code::ExtensionVersionMismatch, message);
                let finding = Finding::new(warning.with_help(help), vec![*module]);
                output.findings.push(finding.over(Conflict::Warning));
            }
            Err((is_earlier, why)) => {
                let has_arch = |(_, earlier): &&(_, Attributes)| earlier.contains_key(&ARCH);
                let earlier = inputs[..=at].iter().rfind(has_arch).filter(|_| is_earlier);
                let module = earlier.map_or(*module, |(earlier, _)| *earlier);
                let message = text![
                    "the linker cannot merge the ISA string of ",
                    module,
                    ": ",
                    why
                ];
                let help = "rebuild it with the -march of the rest, and a toolchain of their age";
                let error = Diagnostic::error(Code::InvalidArch, message).with_help(help);
                let finding = Finding::new(error, vec![module]);
                return output
                    .findings
                    .push(finding.over(Conflict::RiscvUnmergeable));
            }
        }
    }
    let mut attributes = merged.attributes;
    if merger.linker == Linker::Mold {
        attributes.retain(|tag, _| [STACK_ALIGN, ARCH, UNALIGNED_ACCESS].contains(tag));
    } else if !later.is_empty() {
        output.findings.extend(unknown_tags(merger, &inputs));
    }
    if let Some(Value::Text(arch)) = attributes.get(&ARCH) {
        output.recorded_arch.clone_from(arch);
    }
    if !attributes.is_empty() {
        output.sections.push(tags::section(attributes));
    }
}

/// Gives `None` for a module without the section. A repeated tag's last value counts.
fn attributes_of(module: Module) -> Option<Attributes> {
    let elf = module
        .elf()
        .filter(|it| !it.attribute_sections.is_empty())?;
    let each = elf.attributes("riscv").map(|found| match &found.value {
        AttributeValue::Number(number) => (found.tag, Value::Number(*number & 0xffff_ffff)),
        AttributeValue::Text(text) => (found.tag, Value::Text(text.to_string())),
    });
    let mut attributes: Attributes = each.collect();
    attributes.retain(|_, value| ![Value::Number(0), Value::Text(String::new())].contains(value));
    Some(attributes)
}

fn is_known(tag: u64) -> bool {
    [STACK_ALIGN, ARCH, UNALIGNED_ACCESS].contains(&tag) || PRIV_SPEC.contains(&tag)
}

/// GNU ld warns of a tag that it does not know, and up to 2.40 crashes as it does so.
fn unknown_tags<'a>(merger: &Merger, inputs: &[(Module<'a>, Attributes)]) -> Vec<Finding<'a>> {
    let unknown = inputs.iter().filter_map(|(module, attributes)| {
        let mut sections = module.elf()?.attribute_sections.iter();
        let unread = sections.find_map(|section| match section.flaw {
            Some(AttributeFlaw::UnknownTag(tag)) => Some(tag),
            _ => None,
        });
        let tag = attributes.keys().copied().find(|&tag| !is_known(tag));
        Some((*module, tag.or(unread)?))
    });
    let each = sides(unknown).into_iter().map(|side| {
        let has = text![
            subject(&side.modules, HAS),
            " the attribute tag ",
            side.value
        ];
        let (diagnostic, conflict) = if merger.version <= (2, 40) {
            let message = text![has, ", on which GNU ld up to 2.40 crashes"];
            (
                Diagnostic::error(Code::UnknownAttribute, message),
                Conflict::RiscvUnmergeable,
            )
        } else {
            let message = text![has, ", which GNU ld does not know"];
            (
                Diagnostic::warning(Code::UnknownAttribute, message),
                Conflict::Warning,
            )
        };
        let help = "link with ld.lld, or build without the option or directive that writes the tag";
        Finding::new(diagnostic.with_help(help), side.modules).over(conflict)
    });
    each.collect()
}

struct Merged<'m, 'a> {
    merger: &'m Merger<'a>,
    attributes: Attributes,
    /// An input's string that changed nothing. Most inputs repeat the one before them.
    last_arch: Option<&'m str>,
}

impl<'m> Merged<'m, '_> {
    /// Gives what the linker warns of. An error says whether an earlier input is at fault, and why.
    fn add(&mut self, input: &'m Attributes) -> Result<Option<Text>, (bool, Text)> {
        if let Some(Value::Text(arch)) = input.get(&ARCH)
            && self.last_arch != Some(arch)
        {
            let union = match self.attributes.get(&ARCH) {
                Some(Value::Text(held)) => {
                    let union = self.union(held, arch)?;
                    self.last_arch = (union == *held).then_some(arch);
                    union
                }
                _ => arch.clone(),
            };
            self.attributes.insert(ARCH, Value::Text(union));
        }
        let number = |attributes: &Attributes, tag| match attributes.get(&tag) {
            Some(&Value::Number(number)) => number,
            _ => 0,
        };
        let [held, new] = [&self.attributes, input].map(|it| PRIV_SPEC.map(|tag| number(it, tag)));
        let is_named = |version: [u64; 3]| match version {
            [1, 9, 1] | [1, 10..=12, 0] => true,
            [1, 13, 0] => self.merger.version >= (2, 44),
            _ => false,
        };
        let clashes = is_named(held) && is_named(new) && held != new;
        let privileged = if !is_named(held) || (clashes && new > held) {
            new
        } else {
            held
        };
        let unaligned =
            number(&self.attributes, UNALIGNED_ACCESS) | number(input, UNALIGNED_ACCESS);
        let stack_align = number(&self.attributes, STACK_ALIGN).max(number(input, STACK_ALIGN));
        let others = [(STACK_ALIGN, stack_align), (UNALIGNED_ACCESS, unaligned)];
        for (tag, number) in PRIV_SPEC.into_iter().zip(privileged).chain(others) {
            self.attributes.insert(tag, Value::Number(number));
        }
        self.attributes.retain(|tag, value| {
            *value != Value::Number(0) && (is_known(*tag) || input.get(tag) == Some(value))
        });
        let spelled = |version: [u64; 3]| Text::join(version, ".");
        Ok((clashes && self.merger.linker != Linker::Mold).then(|| {
            let new = text![
                "is for version ",
                spelled(new),
                " of the privileged specification"
            ];
            text![new, ", but earlier files are for ", spelled(held)]
        }))
    }

    fn union(&self, held: &str, new: &str) -> Result<String, (bool, Text)> {
        let (new_base, extensions) = self.parse(new).map_err(|why| (false, why))?;
        let (base, mut union) = self.parse(held).map_err(|why| (true, why))?;
        if base != new_base {
            return Err((
                false,
                text!["it is ", new_base, ", but earlier files are ", base],
            ));
        }
        for (name, version) in extensions {
            let held = union.entry(name).or_insert(version);
            *held = version.max(*held);
        }
        let mut union: Vec<_> = union.into_iter().collect();
        union.sort_by_key(|(name, _)| rank(name));
        let each = union
            .iter()
            .map(|(name, (major, minor))| format!("{name}{major}p{minor}"));
        Ok(format!("{}{}", &base[..4], Vec::from_iter(each).join("_")))
    }

    /// The base, such as `rv64i`, and the extensions that have a version. The linker drops others.
    fn parse<'t>(&self, text: &'t str) -> Result<(&'t str, Extensions<'t>), Text> {
        let base = text
            .get(..5)
            .filter(|base| ["rv32i", "rv32e", "rv64i", "rv64e"].contains(base));
        let base = base.ok_or_else(|| text![quoted(text), " has no known base"])?;
        let mut extensions = Extensions::new();
        for mut part in text[4..].split('_') {
            while !part.is_empty() {
                let (name, version);
                (name, version, part) = split_extension(part)
                    .ok_or_else(|| text![quoted(part), " is not an extension"])?;
                extensions.entry(name).or_insert(version);
            }
        }
        let has = |names: &str| names.split(' ').any(|name| extensions.contains_key(name));
        let begins = |start: &str| extensions.keys().any(|name| name.starts_with(start));
        let unknown = (extensions.keys()).find(|it| it.len() == 1 && !LETTER_ORDER.contains(**it));
        if extensions.get(&base[4..]) == Some(&(0, 0)) {
            return Err(text![quoted(text), " gives its base no version"]);
        }
        let flaw = match unknown {
            Some(letter) => Some(text![quoted(letter), " is not an extension"]),
            None if base == "rv64e" && self.merger.version <= (2, 41) => {
                Some("this linker does not know rv64e".into())
            }
            None if has(WITH_REGISTERS) && has(WITHOUT_REGISTERS) => {
                Some("zfinx and f exclude each other".into())
            }
            None if begins("zvl") && !begins("zve") && !has("v") => {
                Some("a vector length needs a vector extension".into())
            }
            None => None,
        };
        if let Some(flaw) = flaw.filter(|_| self.merger.linker != Linker::Mold) {
            return Err(flaw);
        }
        extensions.retain(|_, version| *version != (0, 0));
        Ok((base, extensions))
    }
}

type Extensions<'t> = BTreeMap<&'t str, (u32, u32)>;

/// The first name, its version or zeros, and the rest. Single letters need no underscore between.
fn split_extension(part: &str) -> Option<(&str, (u32, u32), &str)> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let name = match part.as_bytes() {
        [b'z' | b's' | b'x', ..] => {
            let before_minor = part.trim_end_matches(is_digit);
            let before_p = before_minor
                .strip_suffix('p')
                .filter(|it| it.ends_with(is_digit));
            before_p.map_or(before_minor, |it| it.trim_end_matches(is_digit))
        }
        [b'a'..=b'z', ..] => &part[..1],
        _ => return None,
    };
    let number = |text: &str| {
        let length = text.len() - text.trim_start_matches(is_digit).len();
        (text[..length].parse().unwrap_or(0), length)
    };
    let rest = &part[name.len()..];
    let (major, length) = number(rest);
    let rest = &rest[length..];
    Some(match rest.strip_prefix('p').map(number) {
        Some((minor, digits @ 1..)) if length > 0 => (name, (major, minor), &rest[1 + digits..]),
        _ => (name, (major, 0), rest),
    })
}

/// The kind of a name, then its place within that kind. An unknown letter comes first.
fn rank(name: &str) -> (u8, Option<usize>) {
    let place = |letter: u8| LETTER_ORDER.bytes().position(|known| known == letter);
    match *name.as_bytes() {
        [b'z', second, ..] => (1, place(second)),
        [b's', _, ..] => (2, None),
        [b'x', _, ..] => (3, None),
        [first, ..] => (0, place(first)),
        [] => (0, None),
    }
}
