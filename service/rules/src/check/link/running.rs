//! The modules that will run together, as the rules on needs see them.

use foldhash::HashMap;

use crate::Refusal;
use crate::linker::command::{Link, OutputKind};
use crate::linker::units::Unit as LinkedUnit;
use crate::needs::{Dispatched, Loaded, Part, Product, Unit};
use crate::summary::CodeSource;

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
            code,
        })
    }
}
