//! Findings about modules, and whom to blame when modules disagree.

use std::hash::Hash;

use crate::ordered::OrderedMap;
use crate::summary::Module;
use crate::wording::{listed, subject};
use crate::{Code, Diagnostic, Text, text};

/// How many differing values a message spells out.
const MOST_SIDES: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Finding<'a> {
    pub(crate) diagnostic: Diagnostic,
    /// The modules that the diagnostic lists.
    pub(crate) blamed: Vec<Module<'a>>,
    /// What a linker could notice of it. Each linker says which conflicts it refuses.
    pub(crate) conflict: Option<Conflict>,
    /// What it shows to be outside the verdict, as a short phrase.
    pub(crate) unchecked: Option<&'static str>,
}

/// A kind of fault over which a linker may fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conflict {
    /// An input or an option that the linker turns away outright.
    Input,
    /// An undefined or a duplicate symbol.
    Symbols,
    Relocation,
    /// The linker only warns, which fails the link under `--fatal-warnings`.
    Warning,
    Machine,
    /// Bitcode that LTO cannot read, merge or compile.
    Lto,
    /// A malformed property note, or PAuth ABIs that differ.
    Properties,
    /// An input lacks a property, and a `-z …-report=error` of this linker demands it.
    MissingProperty,
    GpuFlags,
    /// The float ABI or RVE, among the modules that are linked in.
    RiscvAbi,
    /// Likewise, between those and a shared library.
    RiscvSharedAbi,
    RiscvStackAlign,
    RiscvAtomicAbi,
    /// A malformed `Tag_RISCV_arch`, or extensions that exclude each other.
    RiscvIsa,
    /// Attributes on which the merge of GNU ld or of mold fails.
    RiscvUnmergeable,
    /// Objects write out different values of `Tag_ABI_VFP_args`.
    ArmStatedFloatAbi,
    /// The values differ only if the default counts, or a shared library.
    ArmImpliedFloatAbi,
    /// Another build attribute of Arm, or the version of its EABI.
    ArmAttributes,
}

impl<'a> Finding<'a> {
    /// A finding that no linker notices.
    pub(crate) fn new(diagnostic: Diagnostic, mut blamed: Vec<Module<'a>>) -> Self {
        blamed.dedup();
        Self {
            unchecked: left_unchecked_by(&diagnostic),
            diagnostic: diagnostic.blaming(blamed.iter().copied()),
            blamed,
            conflict: None,
        }
    }

    #[must_use]
    pub(crate) fn leaving_unchecked(mut self, phrase: &'static str) -> Self {
        self.unchecked = Some(phrase);
        self
    }

    #[must_use]
    pub(crate) fn over(mut self, conflict: Conflict) -> Self {
        self.conflict = Some(conflict);
        self
    }
}

pub(crate) const GUARDS_UNCHECKED: &str = "whether tests of the processor guard newer code";

fn left_unchecked_by(diagnostic: &Diagnostic) -> Option<&'static str> {
    Some(match diagnostic.code {
        Code::BaselineUnverified | Code::UnknownCpu | Code::UnknownFeature => {
            "what some files need"
        }
        Code::DispatchAssumed => GUARDS_UNCHECKED,
        Code::InputUnjudged => "inputs without rules",
        Code::InputUnverified => "parts of some inputs",
        Code::LibcallsUnverified => "the code that LTO generates",
        Code::LibrariesUnverified => "libraries that inputs ask for",
        Code::MemberTooNew => "bitcode from a newer LLVM",
        _ => return None,
    })
}

/// The modules that have one value.
pub(crate) struct Side<'a, V> {
    pub(crate) value: V,
    pub(crate) modules: Vec<Module<'a>>,
}

/// Groups modules by value, in order of first appearance.
pub(crate) fn sides<'a, V: Copy + Eq + Hash>(
    values: impl IntoIterator<Item = (Module<'a>, V)>,
) -> Vec<Side<'a, V>> {
    let mut sides = OrderedMap::default();
    for (module, value) in values {
        let modules = Vec::new();
        let side = sides
            .entry(value)
            .or_insert_with(|| Side { value, modules });
        if side.modules.last() != Some(&module) {
            side.modules.push(module);
        }
    }
    sides.into_values().collect()
}

/// Who is at fault when modules disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// Those outside the largest group; on a tie, the later.
    Minority,
    /// The first module that has a value, together with those that differ from it.
    FirstAndDiffering,
}

impl Blame {
    /// Nothing where all values agree.
    pub(crate) fn clash<'a, V: Copy + Eq + Hash>(
        self,
        values: impl IntoIterator<Item = (Module<'a>, V)>,
    ) -> Option<Clash<'a, V>> {
        let sides = sides(values);
        let by_size = sides
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, side)| side.modules.len());
        let expected = match self {
            Self::Minority => by_size?.0,
            Self::FirstAndDiffering => 0,
        };
        self.clash_with(sides, expected)
    }

    /// As [`Blame::clash`], but the first value is the right one whatever its share.
    pub(crate) fn clash_with_first<'a, V: Copy + Eq + Hash>(
        self,
        values: impl IntoIterator<Item = (Module<'a>, V)>,
    ) -> Option<Clash<'a, V>> {
        self.clash_with(sides(values), 0)
    }

    fn clash_with<V>(self, mut odd: Vec<Side<V>>, expected: usize) -> Option<Clash<V>> {
        if odd.len() < 2 {
            return None;
        }
        let mut expected = odd.remove(expected);
        let is_outnumbered = odd
            .iter()
            .any(|side| side.modules.len() > expected.modules.len());
        if self == Self::FirstAndDiffering {
            expected.modules.truncate(1);
        }
        Some(Clash {
            blame: self,
            is_outnumbered,
            expected,
            odd,
        })
    }
}

pub(crate) struct Clash<'a, V> {
    blame: Blame,
    /// The expected value came first, but another is more common.
    is_outnumbered: bool,
    pub(crate) expected: Side<'a, V>,
    odd: Vec<Side<'a, V>>,
}

impl<'a, V: Copy> Clash<'a, V> {
    /// An error that reads `b.o uses X, but a.o uses Y`, with the help `rebuild b.o REMEDY`.
    pub(crate) fn error(
        &self,
        code: Code,
        verb: [&str; 2],
        describe: impl Fn(V) -> Text,
        remedy: Text,
    ) -> Finding<'a> {
        let clause =
            |side: &Side<V>| text![subject(&side.modules, verb), " ", describe(side.value)];
        let mut message = Text::join(self.odd.iter().take(MOST_SIDES).map(clause), ", ");
        if self.odd.len() > MOST_SIDES {
            message.push(", others differ too");
        }
        message.push(&text![", but ", clause(&self.expected)]);
        let odd = self
            .odd
            .iter()
            .flat_map(|side| side.modules.iter().copied());
        let first = self.expected.modules.first().copied();
        let help = match first.filter(|_| self.is_outnumbered) {
            Some(first) => text![
                "rebuild ",
                first,
                " to match the others, or rebuild those ",
                remedy
            ],
            None => text!["rebuild ", listed(odd.clone()), " ", remedy],
        };
        let first = first.filter(|_| self.blame == Blame::FirstAndDiffering);
        let mut error = Diagnostic::error(code, message).with_help(help);
        error.has_measure = first.is_some();
        Finding::new(error, first.into_iter().chain(odd).collect())
    }
}
