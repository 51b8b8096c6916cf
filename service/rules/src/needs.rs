//! What each module, and each group of functions, asks of the processor.

mod baseline;
mod dispatched;
mod foreign;
mod function_groups;
mod inline_copies;
mod instructions;
mod isa_findings;
mod judgement;
mod lowest;
mod modes;
mod offer;
mod planned_code;
mod shortfall;
mod tally;

pub(crate) use baseline::Baseline;
pub use dispatched::Dispatched;
pub(crate) use instructions::{Loaded, Part, Product, Unit};
pub use lowest::Lowest;
pub(crate) use lowest::Usage;
pub(crate) use planned_code::PlannedCode;
pub use tally::{Override, Overrides, Requirement};

use crate::finding::{Finding, sides};
use crate::ordered::{OrderedMap, position_of};
use function_groups::Functions;
use modes::Modes;

use crate::arch::riscv::{Isa, IsaError};
use crate::arch::{Machine, Target, amdgpu, arm, x86};
use crate::summary::{AssumptionsByInput, Body, ElfKind, ElfSummary, IrSummary, Module, Str};
use crate::tables::{FeatureSet, Vocabulary};
use crate::wording::{HAS, quoted, subject};
use crate::{Code, Diagnostic, Toolchain, text};

/// The needs of modules for one target.
pub(crate) struct Needs<'a> {
    toolchain: Toolchain,
    target: Target,
    modules: Vec<ModuleNeeds<'a>>,
    distinct: OrderedMap<Evidence<'a>, Need<'a>>,
    functions: Functions<'a>,
    assumptions: AssumptionsByInput<'a>,
}

#[derive(Clone, Copy)]
struct ModuleNeeds<'a> {
    module: Module<'a>,
    /// A position in [`Needs::distinct`].
    need: usize,
    /// Where its groups begin in [`Needs::functions`].
    first_group: usize,
}

/// All that decides what a module needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Evidence<'a> {
    /// An ELF file that does not say. `has_code` leaves out code whose instructions are read.
    Unmarked { has_code: bool },
    /// `Tag_RISCV_arch`.
    Recorded(&'a Str),
    /// The `riscv-isa` flag.
    Listed(&'a [Str]),
    /// An x86-64 level, or a GPU.
    Processor(&'static str),
    /// The options that GCC's LTO code records.
    Options(&'a [Str]),
    /// What the module's functions share, or what its Arm attributes come to.
    Common(FeatureSet),
}

#[derive(Default)]
struct Need<'a> {
    /// Positions in [`Needs::vocabulary`].
    features: FeatureSet,
    /// RISC-V only: the ISA, with every implied extension added.
    isa: Option<Isa>,
    /// RISC-V only: one ISA for each of the module's ISA strings.
    declared: Vec<Isa>,
    /// A string that is no ISA string, and why.
    malformed: Option<(&'a Str, IsaError)>,
    /// For code that is yet to be generated from options.
    planned_modes: Option<Modes>,
    is_inferred: bool,
    /// There is code, and nothing says what it uses.
    is_unverified: bool,
}

impl Need<'_> {
    /// RISC-V extensions that the toolchain has not heard of.
    fn unknown(&self) -> impl Iterator<Item = &str> {
        self.isa.iter().flat_map(Isa::unknown)
    }
}

impl<'a> Needs<'a> {
    /// All of `modules` must be for `target`.
    pub(crate) fn of(toolchain: Toolchain, target: Target, modules: &[Module<'a>]) -> Self {
        let mut functions = Functions::new(toolchain, target);
        let mut distinct = OrderedMap::default();
        let each = modules.iter().map(|&module| {
            let first_group = functions.add(module);
            let evidence = match &module.summary.body {
                Body::Elf(elf) => marking(toolchain, target, elf),
                Body::Ir(ir) => declaration(target, ir)
                    .unwrap_or_else(|| Evidence::Common(functions.common(ir, first_group))),
            };
            let need = position_of(&mut distinct, evidence, || {
                need(toolchain, target, evidence)
            });
            ModuleNeeds {
                module,
                need,
                first_group,
            }
        });
        Self {
            toolchain,
            target,
            modules: each.collect(),
            distinct,
            functions,
            assumptions: AssumptionsByInput::default(),
        }
    }

    #[must_use]
    pub(crate) fn with_assumptions(self, assumptions: AssumptionsByInput<'a>) -> Self {
        Self {
            assumptions,
            ..self
        }
    }

    /// Lets the options of GCC's LTO code count as the features of bitcode do.
    pub(crate) fn take_gcc_options(
        &mut self,
        machine: Machine,
        options_of: impl Fn(Module<'a>) -> Option<&'a [Str]>,
    ) {
        // A RISC-V object has the same in its ISA string, with any extension that only GCC knows.
        for each in self
            .modules
            .iter_mut()
            .filter(|_| self.target.xlen().is_none())
        {
            let Some(options) = options_of(each.module) else {
                continue;
            };
            each.need = position_of(&mut self.distinct, Evidence::Options(options), || {
                let planned = PlannedCode::of_gcc_options(self.toolchain, machine, options);
                Need {
                    features: planned.as_ref().map(|it| it.features).unwrap_or_default(),
                    planned_modes: planned.as_ref().map(|it| it.modes),
                    is_unverified: planned.is_none_or(|it| it.is_doubtful),
                    ..Need::default()
                }
            });
        }
    }

    /// The names of the sets here: extensions for RISC-V, otherwise features.
    fn vocabulary(&self) -> &'static Vocabulary {
        offer::vocabulary(self.toolchain, self.target)
    }

    /// What the functions of a group need, given their module's position in the list.
    fn of_group(&self, position: usize, group: usize) -> Option<FeatureSet> {
        let needs = self.modules.get(position)?;
        let is_group = group < needs.module.ir()?.groups.len();
        is_group.then(|| self.functions.features(needs.first_group + group))
    }

    fn iter(&self) -> impl Iterator<Item = (Module<'a>, &Need<'a>)> + Clone {
        self.modules
            .iter()
            .map(|each| (each.module, &self.distinct[each.need]))
    }

    /// Each module with its position in `distinct`.
    fn positions(&self) -> impl Iterator<Item = (Module<'a>, usize)> + Clone {
        self.modules.iter().map(|each| (each.module, each.need))
    }

    /// Says where IR has names that the toolchain cannot read, so that its needs may be greater.
    pub(crate) fn doubts(&self) -> Vec<Finding<'a>> {
        let malformed = self.positions().filter(|&(module, need)| {
            module.ir().is_some() && self.distinct[need].malformed.is_some()
        });
        let errors = sides(malformed).into_iter().filter_map(|side| {
            let (string, why) = self.distinct[side.value].malformed.as_ref()?;
            let message = text![
                subject(&side.modules, HAS), " the malformed riscv-isa string ", quoted(string), ": ", why
            ];
            let help = "correct the module flag; the linker passes over it, so what the code needs is unknown";
            let error = Diagnostic::error(Code::InvalidArch, message).with_help(help);
            Some(Finding::new(error, side.modules))
        });
        errors.chain(self.functions.unknown_names()).collect()
    }
}

fn declaration(target: Target, ir: &IrSummary) -> Option<Evidence<'_>> {
    let strings = target.xlen().map(|_| ir.riscv_isas())?;
    (!strings.is_empty()).then_some(Evidence::Listed(strings))
}

fn marking(toolchain: Toolchain, target: Target, elf: &ElfSummary) -> Evidence<'_> {
    let marked = match target {
        Target::Riscv(_) => elf.riscv_arch().map(Evidence::Recorded),
        Target::X86_64 => x86_level(elf).map(Evidence::Processor),
        // On i386 the lowest level is set for any code with floats.
        Target::I386 => {
            (x86_level(elf).filter(|&level| level != x86::LEVELS[0])).map(Evidence::Processor)
        }
        Target::Amdgcn | Target::R600 => {
            amdgpu::processor_in(toolchain, elf.flags).map(Evidence::Processor)
        }
        Target::Arm => {
            let features = arm::Tags::of(elf).features(&target.back_end(toolchain).features);
            features
                .filter(|_| elf.has_code)
                .map(|all| Evidence::Common(all & target.requirable_features(toolchain)))
        }
        Target::Aarch64 => None,
    };
    marked.unwrap_or(Evidence::Unmarked {
        has_code: (elf.has_code && target.instruction_set().is_none())
            || elf.kind == ElfKind::SlimLto,
    })
}

/// The highest level in the ISA-needed notes.
fn x86_level(elf: &ElfSummary) -> Option<&'static str> {
    let notes = elf
        .properties
        .iter()
        .filter(|note| note.tag == x86::ISA_1_NEEDED);
    let levels = notes.filter_map(|note| elf.word(&note.data)).max()?;
    x86::LEVELS.get(levels.checked_ilog2()? as usize).copied()
}

fn need<'a>(toolchain: Toolchain, target: Target, evidence: Evidence<'a>) -> Need<'a> {
    let mut need = Need::default();
    let mut declare = |string, parsed: Result<Isa, IsaError>| match parsed {
        Ok(isa) => need.declared.push(isa),
        Err(why) => need.malformed = Some((string, why)),
    };
    match (evidence, target.xlen()) {
        (Evidence::Unmarked { has_code }, _) => need.is_unverified = has_code,
        (Evidence::Options(_), _) => need.is_unverified = true,
        (Evidence::Recorded(string), _) => declare(string, Isa::parse_recorded(toolchain, string)),
        (Evidence::Listed(strings), _) => {
            for string in strings {
                declare(string, Isa::parse(toolchain, string));
            }
        }
        (Evidence::Processor(name), _) => {
            let offered = target
                .back_end(toolchain)
                .offered_by(name)
                .unwrap_or_default();
            need.features = offered & target.requirable_features(toolchain);
        }
        (Evidence::Common(extensions), Some(xlen)) => {
            need.isa = Some(Isa::new(toolchain, xlen, extensions).closed());
            need.is_inferred = true;
        }
        (Evidence::Common(features), None) => need.features = features,
    }
    need.is_unverified |= need.malformed.is_some();
    need.isa = need.isa.or_else(|| Isa::union(&need.declared));
    need.features |= need.isa.as_ref().map(Isa::known).unwrap_or_default();
    need
}
