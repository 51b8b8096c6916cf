//! Code that is not position-independent, in a shared library or a PIE.

use super::LazyLiveness;
use super::liveness::Fate;
use crate::arch::Target;
use crate::finding::{Conflict, Finding};
use crate::linker::Linker;
use crate::linker::command::{OutputKind, Symbolic};
use crate::linker::exports::Scope;
use crate::linker::resolution::{Home, Resolution, Use};
use crate::linker::symbols::SymbolId;
use crate::ordered::OrderedMap;
use crate::summary::{Addressing, Module, Referent, SymbolType, Visibility};
use crate::symbol_names::quoted_symbol;
use crate::wording::{IS, listed, subject};
use crate::{Code, Diagnostic, Text, text};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Outcome {
    Fails,
    /// The linker warns, and has the loader patch the code.
    Warns,
    MayFail,
}

/// What matters of a relocation's target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Address {
    /// It moves with the output.
    Own,
    /// The output defines it, but another file may take its place at run time.
    Preemptible,
    /// Whether it is preemptible or absolute depends on a script or an option.
    Unknown,
    Absolute,
    Imported,
    /// It is weak and missing, and so zero.
    Missing,
    /// It is missing from a PIE, and the linker has been told to ignore that.
    Ignored,
}

struct Judge<'r, 'a> {
    resolution: &'r Resolution<'a, 'r>,
    linker: Linker,
    is_shared: bool,
    has_libraries: bool,
    /// GNU ld is strictest on x86-64, and elsewhere lets some of these faults through.
    is_gnu_on_x86: bool,
    /// The last of `-z text` and `-z notext`.
    forbids_text_relocations: Option<bool>,
}

pub(super) fn find<'a>(
    resolution: &Resolution<'a, '_>,
    liveness: &LazyLiveness,
) -> Vec<Finding<'a>> {
    let (link, table) = (resolution.link, &resolution.table);
    if !matches!(link.options.output, OutputKind::Pie | OutputKind::Shared) {
        return Vec::new();
    }
    let judge = Judge::new(resolution);
    let mut faults: OrderedMap<Outcome, (Vec<Module>, Text)> = OrderedMap::default();
    for (id, unit) in resolution.loaded() {
        let Some(references) = unit.references(link) else {
            continue;
        };
        let dependent = references.dependent.iter();
        let judged = dependent.filter_map(|&(section, reference)| {
            let symbol = match reference.target {
                Referent::Symbol(at) => Some(table.entries_of(id).get(at as usize)?.id()),
                Referent::Section(_) => None,
            };
            let outcome = judge.outcome(reference.addressing, symbol)?;
            let outcome = match liveness.of_section(id, section) {
                Fate::Dropped => return None,
                Fate::Kept if !(resolution.is_open && unit.archive.is_some()) => outcome,
                Fate::Kept | Fate::Unknown => Outcome::MayFail,
            };
            Some((outcome, reference.addressing, symbol))
        });
        if let Some((outcome, addressing, symbol)) = judged.min_by_key(|&(outcome, ..)| outcome) {
            let (modules, _) = faults.entry(outcome).or_insert_with(|| {
                let name = references
                    .relocation_names
                    .iter()
                    .find(|it| it.0 == addressing);
                let against = symbol.map_or(text!["a local symbol"], |id| {
                    quoted_symbol(&table.spelled(id))
                });
                (
                    Vec::new(),
                    text![
                        unit.module,
                        " has ",
                        name.map_or("a relocation", |it| &it.1),
                        " against ",
                        against
                    ],
                )
            });
            modules.push(unit.module);
        }
    }
    let each = faults
        .into_iter()
        .map(|(outcome, (modules, witness))| judge.finding(outcome, modules, witness));
    each.collect()
}

impl<'r, 'a> Judge<'r, 'a> {
    fn new(resolution: &'r Resolution<'a, 'r>) -> Self {
        let (linker, options) = (resolution.link.linker(), &resolution.link.options);
        let mut keywords = options.z_keywords.iter().rev();
        Self {
            resolution,
            linker,
            is_shared: options.output == OutputKind::Shared,
            has_libraries: resolution.has_libraries(),
            is_gnu_on_x86: linker == Linker::Gnu && resolution.target == Some(Target::X86_64),
            forbids_text_relocations: keywords.find_map(|keyword| match keyword.as_str() {
                "text" => Some(true),
                "notext" | "textoff" => Some(false),
                _ => None,
            }),
        }
    }

    /// A symbol's address, and whether it is a function. An undefined symbol is reported as that.
    fn address(&self, id: SymbolId) -> Option<(Address, bool)> {
        let resolution = self.resolution;
        let binding = &resolution.bindings[id];
        let is_function =
            |place| resolution.entry_at(place).symbol.symbol_type == SymbolType::Function;
        let is_exported = self.is_shared && binding.visibility == Visibility::Default;
        Some(match resolution.home(id) {
            Home::Object(place) => {
                let options = &resolution.link.options;
                let scope = match options.symbolic {
                    _ if !is_exported => Scope::Local,
                    _ if options.selects_exports => Scope::Unknown,
                    Symbolic::All => Scope::Local,
                    Symbolic::Functions if is_function(place) => Scope::Local,
                    // GNU ld and gold bind all that is not data, and the others only functions.
                    Symbolic::Functions
                        if resolution.entry_at(place).symbol.symbol_type == SymbolType::Unknown =>
                    {
                        Scope::Unknown
                    }
                    Symbolic::Functions | Symbolic::None => resolution.scope(place),
                };
                let address = match (scope, resolution.absolute_value(place)) {
                    (Scope::Unknown, _) => Address::Unknown,
                    (Scope::Global, _) => Address::Preemptible,
                    (Scope::Local, Some(_)) => Address::Absolute,
                    (Scope::Local, None) => Address::Own,
                };
                (address, is_function(place))
            }
            Home::Library(place) => (Address::Imported, is_function(place)),
            Home::Elsewhere if binding.is_assigned => (Address::Unknown, false),
            Home::Elsewhere => (Address::Own, false),
            Home::Nowhere if resolution.is_open => return None,
            Home::Nowhere if is_exported => (Address::Imported, false),
            Home::Nowhere if binding.by_objects == Use::Weak => (Address::Missing, false),
            Home::Nowhere if !resolution.link.reports_in_objects() => (Address::Ignored, false),
            Home::Nowhere => return None,
        })
    }

    fn outcome(&self, addressing: Addressing, symbol: Option<SymbolId>) -> Option<Outcome> {
        let (link, target) = (self.resolution.link, self.resolution.target);
        // There GNU ld refuses the type of relocation, whatever its symbol.
        let refuses_absolute =
            self.is_gnu_on_x86 || self.linker == Linker::Gnu && target == Some(Target::Arm);
        if addressing == Addressing::Absolute && refuses_absolute {
            return Some(Outcome::Fails);
        }
        let (address, is_function) =
            symbol.map_or(Some((Address::Own, false)), |id| self.address(id))?;
        let fails_if = |condition: bool| condition.then_some(Outcome::Fails);
        // In a PIE, ld.lld copies an imported symbol to an address that it takes for fixed.
        let is_copied =
            address == Address::Imported && !self.is_shared && self.linker == Linker::Lld;
        let is_gnu_elsewhere = self.linker == Linker::Gnu && !self.is_gnu_on_x86;
        let is_early_mold = link.is_mold_before((2, 0));
        let is_lax_on_riscv =
            (is_gnu_elsewhere || is_early_mold) && target.and_then(Target::xlen).is_some();
        let is_lax_on_arm = is_early_mold && matches!(target, Some(Target::Aarch64 | Target::Arm));
        // On these the loader can apply more types of relocation, and only ld.lld never leaves it one.
        let has_32_bit_loader = matches!(self.resolution.target, Some(Target::Arm | Target::I386));
        let is_strict = self.linker == Linker::Lld && self.is_shared;
        match (addressing, address) {
            (Addressing::Independent, _) | (Addressing::PcRelative, Address::Own) => None,
            (Addressing::PcRelative, _) if has_32_bit_loader && !is_strict => {
                Some(Outcome::MayFail)
            }
            (Addressing::LocalExec, _) if has_32_bit_loader && !is_strict => {
                self.is_shared.then_some(Outcome::MayFail)
            }
            (Addressing::LocalExec, _) => fails_if(self.is_shared),

            (_, Address::Ignored) => {
                let is_refused = addressing == Addressing::Absolute
                    && match self.linker {
                        Linker::Gnu => true,
                        Linker::Lld => self.has_libraries || link.version() < (20, 0),
                        Linker::Gold | Linker::Mold => false,
                    };
                fails_if(is_refused).or(Some(Outcome::MayFail))
            }

            (Addressing::Absolute, Address::Absolute | Address::Missing | Address::Unknown)
                if is_gnu_elsewhere =>
            {
                Some(Outcome::MayFail)
            }
            (Addressing::Absolute, Address::Absolute) => None,
            (Addressing::Absolute, _) if is_lax_on_arm => Some(Outcome::MayFail),
            (Addressing::Absolute, Address::Missing) => {
                fails_if(self.linker == Linker::Lld && self.resolution.link.version() < (20, 0))
            }
            (Addressing::Absolute, Address::Unknown) => Some(Outcome::MayFail),
            (Addressing::Absolute, _) => fails_if(!is_copied),

            (Addressing::PcRelative, Address::Unknown) => {
                self.is_shared.then_some(Outcome::MayFail)
            }
            (Addressing::PcRelative, Address::Missing) => match self.linker {
                _ if self.is_shared || self.resolution.target != Some(Target::X86_64) => None,
                Linker::Gnu | Linker::Mold => Some(Outcome::Fails),
                Linker::Lld => fails_if(self.resolution.link.version() < (20, 0)),
                Linker::Gold => None,
            },
            (Addressing::PcRelative, Address::Absolute) if is_gnu_elsewhere => {
                Some(Outcome::MayFail)
            }
            (Addressing::PcRelative, Address::Absolute) => fails_if(self.linker != Linker::Gold),
            (Addressing::PcRelative, _) if !self.is_shared => {
                fails_if(is_function && (self.is_gnu_on_x86 || self.linker == Linker::Gold))
            }
            (Addressing::PcRelative, _) if is_lax_on_riscv => Some(Outcome::MayFail),
            (Addressing::PcRelative, _) => fails_if(!(is_function && self.linker == Linker::Mold)),

            (Addressing::ReadOnlyPointer, Address::Absolute | Address::Missing) => None,
            (Addressing::ReadOnlyPointer, _) if is_copied => None,
            (Addressing::ReadOnlyPointer, _) => match self
                .forbids_text_relocations
                .unwrap_or(self.linker == Linker::Lld)
            {
                true if address == Address::Unknown => Some(Outcome::MayFail),
                true => Some(Outcome::Fails),
                false => (self.is_gnu_on_x86 && self.forbids_text_relocations.is_none())
                    .then_some(Outcome::Warns),
            },
        }
    }

    fn finding<'m>(
        &self,
        outcome: Outcome,
        modules: Vec<Module<'m>>,
        witness: Text,
    ) -> Finding<'m> {
        let (output, remedy) = match self.is_shared {
            true => ("a shared library", " with -fPIC"),
            false => ("a PIE", " with -fPIE, or link with -no-pie"),
        };
        let verb = if outcome == Outcome::MayFail {
            ["may be", "may be"]
        } else {
            IS
        };
        let message = text![
            subject(&modules, verb),
            " not position-independent, as ",
            output,
            " must be: ",
            witness
        ];
        let help = text!["rebuild ", listed(&modules), remedy];
        let found = |make: fn(Code, Text) -> Diagnostic| {
            make(Code::NotPositionIndependent, message).with_help(help)
        };
        match outcome {
            Outcome::Fails => Finding::new(found(Diagnostic::error).left_to_linker(), modules)
                .over(Conflict::Relocation),
            Outcome::Warns => {
                Finding::new(found(Diagnostic::note), modules).over(Conflict::Warning)
            }
            Outcome::MayFail => Finding::new(found(Diagnostic::note).left_to_linker(), modules)
                .leaving_unchecked("relocations that may be refused"),
        }
    }
}
