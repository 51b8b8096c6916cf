//! The modules that will run together, as the rules on needs see them.

use foldhash::HashMap;

use crate::finding::Finding;
use crate::linker::command::{Link, OutputKind};
use crate::linker::units::Unit as LinkedUnit;
use crate::needs::{Dispatched, Loaded, Part, Product, Unit};
use crate::ordered::OrderedMap;
use crate::summary::CodeSource;
use crate::wording::{quoted, subject};
use crate::{Code, Diagnostic, Refusal, text};

impl<'a> Link<'a> {
    /// `units` are in load order.
    pub(super) fn running(
        &self,
        units: impl Iterator<Item = LinkedUnit<'a>>,
        code: &'a dyn CodeSource,
    ) -> Result<Loaded<'a>, Refusal> {
        let states = self.inputs.iter().map(|input| &input.state);
        let dispatched = states.map(|it| Dispatched::new(it.dispatched, it.dispatched_members));
        let dispatched = dispatched.collect::<Result<Vec<_>, _>>()?;
        // An archive that is named twice is still one unit.
        let mut first_mentions = HashMap::default();
        let mut first_mention = |input: usize| {
            let file = &self.inputs[input].summary.modules;
            let names = [file.first(), file.last()].map(|it| it?.member.as_ref());
            *first_mentions.entry((names, file.len())).or_insert(input)
        };
        let parts = units.map(|unit| {
            let (module, state) = (unit.module, self.state_of(unit.module));
            Part {
                module,
                symbols: &unit.symbols.table,
                unit: match unit.archive {
                    _ if state.thin_archive != 0 => Unit::ThinArchive(state.thin_archive),
                    _ if module.summary.member.is_some() => Unit::File(first_mention(module.input)),
                    _ if !unit.is_linked_in() => Unit::File(module.input),
                    Some(first) => Unit::File(first),
                    None => Unit::LooseObjects,
                },
                is_runtime: state.runtime,
                is_dispatched: dispatched[module.input].covers(module),
            }
        });
        Ok(Loaded {
            parts: parts.collect(),
            product: match self.options.output {
                OutputKind::Executable | OutputKind::Pie => Product::Program,
                OutputKind::Shared | OutputKind::Relocatable => Product::Library,
            },
            is_link: true,
            wrapped: self.options.wrap,
            code,
        })
    }

    /// The patterns for members that match none, in any archive that they are given for.
    pub(super) fn unmatched_members(&self) -> Option<Finding<'a>> {
        let mut has_match = OrderedMap::default();
        for (position, input) in self.inputs.iter().enumerate() {
            for pattern in input.state.dispatched_members {
                let alone = Dispatched::new(false, std::slice::from_ref(pattern)).ok()?;
                let is_matched: &mut bool = has_match.entry(pattern).or_default();
                *is_matched = *is_matched
                    || input
                        .summary
                        .modules_at(position)
                        .any(|it| alone.covers(it));
            }
        }
        has_match.retain(|_, is_matched| !*is_matched);
        let patterns: Vec<_> = has_match.keys().map(|pattern| quoted(pattern)).collect();
        let message = text![
            "--dispatched ",
            subject(&patterns, ["matches", "match"]),
            " no member of an archive"
        ];
        let note = Diagnostic::note(Code::PatternUnmatched, message);
        (!patterns.is_empty()).then(|| Finding::new(note, Vec::new()))
    }
}
