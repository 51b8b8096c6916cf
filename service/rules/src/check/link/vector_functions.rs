//! Vector functions that the link refers to and no input defines.

use foldhash::HashSet;

use crate::finding::Finding;
use crate::linker::command::OutputKind;
use crate::linker::resolution::{Home, Resolution};
use crate::ordered::OrderedMap;
use crate::summary::{Module, SymbolKind};
use crate::vector::{Demangler, Isa, VectorName};
use crate::wording::{listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// The `double` functions of glibc's libmvec.
const IN_LIBMVEC: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 \
    exp2 expm1 hypot log log10 log1p log2 pow sin sincos sinh tan tanh";
/// Those that SLEEF has besides.
const IN_SLEEF: &str = "copysign cospi fdim fma fmax fmin fmod ilogb ldexp lgamma modf nextafter \
    sincospi sinpi sqrt tgamma";

/// Where a vector function usually comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Provider {
    Libmvec,
    Sleef,
    Program,
}

impl Provider {
    fn of(name: &VectorName) -> Self {
        let scalar = name
            .scalar_name
            .trim_start_matches('_')
            .trim_end_matches("_finite");
        let is_in = |functions: &str| {
            functions
                .split(' ')
                .any(|known| matches!(scalar.strip_prefix(known), Some("" | "f")))
        };
        match (is_in(IN_LIBMVEC), name.isa) {
            (true, Isa::Rvv) => Self::Sleef,
            (true, _) => Self::Libmvec,
            (false, _) if is_in(IN_SLEEF) => Self::Sleef,
            (false, _) => Self::Program,
        }
    }

    fn help(self) -> &'static str {
        match self {
            Self::Libmvec => {
                "link glibc's libmvec with -lmvec, or SLEEF with -lsleefgnuabi, or compile without \
                 -fveclib and -ffast-math"
            }
            Self::Sleef => "link SLEEF with -lsleefgnuabi, or compile without -fveclib",
            Self::Program => {
                "`#pragma omp declare simd` promises this variant: compile the function's \
                 definition with the same pragma and -fopenmp-simd, using GCC, which emits variants"
            }
        }
    }
}

struct Calls<'a> {
    provider: Provider,
    callers: Vec<Module<'a>>,
    /// Each function's name and meaning.
    functions: Vec<Text>,
}

/// A warning for each provider. A shared library's own references are left to its dependencies.
pub(super) fn undefined<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let (link, table) = (resolution.link, &resolution.table);
    if link.linker.is_some()
        && (resolution.is_open || link.options.output == OutputKind::Relocatable)
    {
        return Vec::new();
    }
    let mut demangler = Demangler::new(link.toolchain);
    let mut by_provider = OrderedMap::default();
    let mut seen = HashSet::default();
    for (id, unit) in resolution.loaded().filter(|(_, unit)| unit.is_linked_in()) {
        let references = table
            .entries_of(id)
            .iter()
            .filter(|entry| entry.symbol.kind == SymbolKind::Undefined);
        for entry in references.filter(|entry| resolution.bindings[entry.id()].definition.is_none())
        {
            let symbol = table.name(entry.id());
            let Some(name) = demangler.recognise(symbol) else {
                continue;
            };
            // C++ guard variables can fit the grammar, with a letter that is no ISA.
            let is_guard = matches!(name.isa, Isa::Unknown(letter) if !letter.is_ascii_lowercase());
            if is_guard || resolution.home(entry.id()) != Home::Nowhere {
                continue;
            }
            let provider = Provider::of(&name);
            let calls = by_provider.entry(provider).or_insert_with(|| Calls {
                provider,
                callers: Vec::new(),
                functions: Vec::new(),
            });
            calls.callers.push(unit.module);
            if seen.insert(symbol) {
                calls
                    .functions
                    .push(text![symbol, " (", name.description(), ")"]);
            }
        }
    }
    by_provider.into_values().map(Calls::finding).collect()
}

impl<'a> Calls<'a> {
    fn finding(mut self) -> Finding<'a> {
        self.callers.dedup();
        let message = text![
            subject(&self.callers, ["calls", "call"]),
            " ",
            listed(&self.functions),
            ", which no input defines"
        ];
        let warning = Diagnostic::warning(Code::VectorFunctionUnresolved, message);
        Finding::new(warning.with_help(self.provider.help()), self.callers)
    }
}
