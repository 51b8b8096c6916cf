//! The `Tag_RISCV_arch` that a link records.

use super::tags::Tags;
use crate::arch::Target;
use crate::arch::riscv::{Isa, Xlen, extension_conflicts};
use crate::finding::{Conflict, Finding, sides};
use crate::linker::Linker;
use crate::linker::output::Merger;
use crate::ordered::{OrderedMap, position_of};
use crate::summary::{Module, Str};
use crate::tables::FeatureSet;
use crate::wording::{HAS, quoted, subject};
use crate::{Code, Diagnostic, Toolchain, text};

/// Returns the ISA, and that of each object that LTO makes.
pub(super) fn merge<'a>(
    merger: &Merger<'a>,
    xlen: Xlen,
    sections: &[(Module<'a>, Tags)],
    findings: &mut Vec<Finding<'a>>,
) -> (Option<Isa>, Vec<Isa>) {
    let toolchain = merger.toolchain;
    let mut recorded = OrderedMap::default();
    let objects = sections.iter().filter_map(|&(module, ref tags)| {
        let text = tags.arch?;
        let parse = || Isa::parse_recorded(toolchain, text).map_err(|why| (text, why));
        Some((module, position_of(&mut recorded, text, parse)))
    });
    let objects: Vec<_> = objects.collect();
    // The other linkers are more forgiving, and `gnu_merge` says what they refuse.
    let malformed = objects.iter().filter(|&&(_, at)| recorded[at].is_err());
    let malformed = malformed.filter(|_| merger.linker == Linker::Lld);
    for side in sides(malformed.copied()) {
        if let Err((text, why)) = &recorded[side.value] {
            let message = text![
                subject(&side.modules, HAS),
                " the malformed Tag_RISCV_arch ",
                quoted(text),
                ": ",
                why
            ];
            let help = "rebuild with a toolchain that writes every extension with its version";
            let error = Diagnostic::error(Code::InvalidArch, message).with_help(help);
            findings.push(Finding::new(error, side.modules).over(Conflict::RiscvIsa));
        }
    }

    let lto = Lto::new(toolchain, xlen, &merger.linked);
    let made = lto.objects();
    let isas = recorded.values().flatten().chain(&made);
    let union = Isa::union(isas);
    if let Some(union) = &union {
        let objects = objects
            .iter()
            .filter_map(|&(module, at)| Some((module, recorded[at].as_ref().ok()?)));
        let modules = lto
            .modules
            .iter()
            .map(|&(module, at)| (module, &lto.declared[at].isa));
        let conflicts = extension_conflicts(union, objects.chain(modules));
        findings.extend(
            conflicts
                .into_iter()
                .map(|found| found.over(Conflict::RiscvIsa)),
        );
    }
    (union, made)
}

/// What code generation takes from the `riscv-isa` flags. Function attributes never count.
struct Lto<'a> {
    toolchain: Toolchain,
    xlen: Xlen,
    declared: OrderedMap<&'a [Str], Declared>,
    /// Each with its position in `declared`.
    modules: Vec<(Module<'a>, usize)>,
}

struct Declared {
    features: FeatureSet,
    isa: Isa,
}

impl<'a> Lto<'a> {
    fn new(toolchain: Toolchain, xlen: Xlen, linked: &[Module<'a>]) -> Self {
        let back_end = Target::Riscv(xlen).back_end(toolchain);
        let generic = back_end.processor_features(xlen.generic_cpu(), "");
        let declare = |strings: &[Str]| {
            // The back end passes over a string that it would refuse as -march.
            let accepted = strings
                .iter()
                .flat_map(|text| Isa::parse_march(toolchain, text));
            let named = accepted.fold(generic, |all, isa| all | isa.features());
            let features = back_end.features.with_implied(named);
            let isa = Isa::of_features(toolchain, xlen, features);
            Declared { features, isa }
        };
        let mut declared = OrderedMap::default();
        let modules = linked.iter().filter_map(|&module| {
            let strings = module.ir()?.riscv_isas();
            Some((
                module,
                position_of(&mut declared, strings, || declare(strings)),
            ))
        });
        Self {
            toolchain,
            xlen,
            modules: modules.collect(),
            declared,
        }
    }

    /// The ISA of the full-LTO object, then each distinct one of the ThinLTO objects.
    fn objects(&self) -> Vec<Isa> {
        let (mut full, mut thin) = (None::<FeatureSet>, OrderedMap::default());
        for &(module, at) in &self.modules {
            if module.ir().is_some_and(|ir| ir.is_thin()) {
                position_of(&mut thin, at, || self.declared[at].isa.clone());
            } else {
                *full.get_or_insert_default() |= self.declared[at].features;
            }
        }
        let full = full.map(|features| Isa::of_features(self.toolchain, self.xlen, features));
        full.into_iter().chain(thin.into_values()).collect()
    }
}
