//! The properties besides the feature word, which all linkers but ld.lld carry into their output.

use std::collections::BTreeMap;

use super::Merger;
use super::properties::Dialect;
use crate::arch::x86::{ISA_1_NEEDED, LEVELS};
use crate::finding::{Finding, sides};
use crate::linker::Linker;
use crate::summary::{ElfSummary, Module};
use crate::wording::{HAS, listed, shortened, subject};
use crate::{Code, Diagnostic, Text, text};

/// How a link merges a property. The range that its tag lies in decides that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    And,
    Or,
    /// The union, if every input has the property.
    OrIfAll,
    Greatest,
    /// It has no value, and stays if any input has it.
    Mark,
}

fn rule(linker: Linker, dialect: Dialect, tag: u32) -> Option<Rule> {
    use Linker::{Gnu, Gold, Mold};
    Some(match (tag, dialect, linker) {
        (1, _, Gnu | Gold) => Rule::Greatest,
        (2, _, Gnu | Gold) => Rule::Mark,
        (0xb000_0000..=0xb000_7fff, _, Gnu) => Rule::And,
        (0xb000_8000..=0xb000_ffff, _, Gnu) | (0xc000_0001, Dialect::X86, Gnu) => Rule::Or,
        (0xc000_0000, Dialect::X86, Gnu) => Rule::OrIfAll,
        (0xc000_0003..=0xc000_7fff, Dialect::X86, Gnu | Mold) => Rule::And,
        (0xc000_8000..=0xc000_ffff, Dialect::X86, Gnu | Gold | Mold) => Rule::Or,
        (0xc001_0000..=0xc001_7fff, Dialect::X86, Gnu | Mold) => Rule::OrIfAll,
        _ => return None,
    })
}

pub(super) fn name(tag: u32) -> &'static str {
    match tag {
        1 => "GNU_PROPERTY_STACK_SIZE",
        2 => "GNU_PROPERTY_NO_COPY_ON_PROTECTED",
        0xb000_8000 => "GNU_PROPERTY_1_NEEDED",
        0xc000_8001 => "GNU_PROPERTY_X86_FEATURE_2_NEEDED",
        ISA_1_NEEDED => "GNU_PROPERTY_X86_ISA_1_NEEDED",
        0xc001_0001 => "GNU_PROPERTY_X86_FEATURE_2_USED",
        0xc001_0002 => "GNU_PROPERTY_X86_ISA_1_USED",
        _ => "",
    }
}

/// A number, and its size in bytes.
pub(super) type Number = (u64, usize);

/// A file's numeric properties by tag. The bits of a repeated one add up.
pub(super) fn numbers(elf: &ElfSummary) -> BTreeMap<u32, Number> {
    let mut numbers = BTreeMap::<u32, Number>::new();
    for property in elf.properties.iter().filter(|it| it.data.len() <= 8) {
        let add = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        let number = match elf.is_big_endian {
            true => property.data.iter().fold(0, add),
            false => property.data.iter().rfold(0, add),
        };
        let held = numbers.entry(property.tag).or_default();
        *held = (held.0 | number, property.data.len());
    }
    numbers
}

pub(super) fn merge(merger: &Merger, dialect: Dialect) -> BTreeMap<u32, Number> {
    let mut merged = BTreeMap::<u32, (Rule, Number, usize)>::new();
    let asked = merger.asked_isa_level().filter(|_| dialect == Dialect::X86);
    let asked = asked.map(|level| (ISA_1_NEEDED, (1 << level, 4)));
    let objects = merger.linked.iter().filter_map(|module| module.elf());
    for (tag, (number, size)) in objects.flat_map(numbers).chain(asked) {
        let Some(rule) = rule(merger.linker, dialect, tag) else {
            continue;
        };
        let (_, (held, _), count) = merged.entry(tag).or_insert((rule, (number, size), 0));
        *count += 1;
        *held = match rule {
            Rule::And => *held & number,
            Rule::Or | Rule::OrIfAll | Rule::Mark => *held | number,
            Rule::Greatest => number.max(*held),
        };
    }
    let kept = merged
        .into_iter()
        .filter(|&(_, (rule, (number, _), count))| {
            let is_everywhere = count == merger.linked.len();
            match rule {
                Rule::And => is_everywhere && number != 0,
                Rule::Or => number != 0,
                Rule::OrIfAll => is_everywhere && (number != 0 || merger.linker == Linker::Gnu),
                Rule::Greatest | Rule::Mark => true,
            }
        });
    kept.map(|(tag, (_, value, _))| (tag, value)).collect()
}

impl<'a> Merger<'a> {
    /// The loader refuses a file whose note names an x86-64 level that the processor lacks, whether
    /// or not the code would ever run. So this binds the modules that the baseline otherwise spares.
    pub(crate) fn isa_notes_beyond(
        &self,
        baseline: &str,
        has_level: impl Fn(&str) -> bool,
        is_spared: impl Fn(Module) -> bool,
    ) -> Vec<Finding<'a>> {
        if Dialect::of(self) != Some(Dialect::X86) {
            return Vec::new();
        }
        let is_lacking = LEVELS.map(|level| !has_level(level));
        let is_carried = rule(self.linker, Dialect::X86, ISA_1_NEEDED).is_some();
        let linked = self.linked.iter().filter(|_| is_carried);
        let spared = linked
            .chain(&self.shared)
            .filter(|module| is_spared(**module));
        let marked = spared.filter_map(|&module| {
            let (bits, _) = *numbers(module.elf()?).get(&ISA_1_NEEDED)?;
            let level = (0..LEVELS.len()).rfind(|&at| bits >> at & 1 != 0)?;
            is_lacking[level].then_some((module, level))
        });
        let error = |cause: Text, level: usize, help: Text| {
            let message = text![
                cause,
                " the program as needing ",
                LEVELS[level],
                ", so the loader refuses to start it on ",
                shortened(baseline)
            ];
            Diagnostic::error(Code::ExceedsBaseline, message).with_help(help)
        };
        let each = sides(marked).into_iter().map(|side| {
            let cause = text![subject(&side.modules, HAS), " an ISA note that marks"];
            let help = text!["rebuild ", listed(&side.modules), " without -mneeded"];
            Finding::new(error(cause, side.value, help), side.modules)
        });
        let asked = self.asked_isa_level().filter(|&level| is_lacking[level]);
        let asked = asked.map(|level| {
            let cause = text!["-z ", LEVELS[level], " marks"];
            let help = text!["leave the option out, or raise the baseline"];
            Finding::new(error(cause, level, help), Vec::new())
        });
        each.chain(asked).collect()
    }
}
