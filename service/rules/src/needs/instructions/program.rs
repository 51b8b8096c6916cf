//! The loaded modules, and who refers to whom.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::guards::Guards;
use crate::summary::{
    CodeSource, InstructionSet, Module, Paths, Survey, Symbol, SymbolKind, SymbolTable, unversioned,
};

/// A position in [`Program::parts`].
pub(super) type PartId = usize;

/// Modules that were made together, so that a test in one may guard another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    LooseObjects,
    /// An archive, a finished file or a `--start-lib`, by the position of its first input.
    File(usize),
    ThinArchive(u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) module: Module<'a>,
    pub(crate) symbols: &'a SymbolTable,
    pub(crate) unit: Unit,
    /// It belongs to the toolchain. Its instructions are exempt, and it supplies no test.
    pub(crate) is_runtime: bool,
    /// The user says that its code is chosen at run time.
    pub(crate) is_dispatched: bool,
}

impl Part<'_> {
    pub(crate) fn defines(&self, wanted: &str) -> bool {
        (self.symbols.iter()).any(|(name, symbol)| name == wanted && !symbol.kind.is_reference())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Product {
    Program,
    /// Its callers are unknown, and may be the ones who choose among its exports.
    Library,
}

/// The modules of a question, with what it says about them.
#[derive(Clone)]
pub(crate) struct Loaded<'a> {
    /// In load order.
    pub(crate) parts: Vec<Part<'a>>,
    pub(crate) product: Product,
    /// The parts are the inputs of a link, and not files that were given to be judged.
    pub(crate) is_link: bool,
    /// The symbols of `--wrap`.
    pub(crate) wrapped: &'a [String],
    pub(crate) code: &'a dyn CodeSource,
}

pub(crate) struct Program<'a> {
    pub(super) set: InstructionSet,
    pub(super) parts: Vec<Part<'a>>,
    pub(super) product: Product,
    pub(super) is_link: bool,
    wrapped: &'a [String],
    pub(super) code: &'a dyn CodeSource,
    /// For each part, whether its attributes or notes already ask for more than the baseline.
    pub(super) declares_more: Vec<bool>,
    pub(super) guards: Guards,
    references: OnceCell<References<'a>>,
}

/// It has an entry for each name of a link, so a part's position takes only 32 bits.
type Definers<'a> = HashMap<&'a str, (u32, Strength)>;

struct References<'a> {
    /// The part whose definition of each name the linker keeps.
    definers: Definers<'a>,
    /// For each part, the others that import from it.
    referrers: Vec<Vec<PartId>>,
    /// For each part, the others that it imports from.
    suppliers: Vec<Vec<PartId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Shared,
    Weak,
    Strong,
}

impl<'a> Program<'a> {
    pub(crate) fn new(set: InstructionSet, loaded: Loaded<'a>, declares_more: Vec<bool>) -> Self {
        let Loaded {
            parts,
            product,
            is_link,
            wrapped,
            code,
        } = loaded;
        Self {
            set,
            guards: Guards::new(parts.len()),
            parts,
            product,
            is_link,
            wrapped,
            code,
            declares_more,
            references: OnceCell::new(),
        }
    }

    /// Lets the source of code read all that [`Self::survey`] will ask for at once.
    pub(super) fn prepare(&self) {
        let read = self.ids().filter(|&id| self.is_read(id));
        self.code
            .prepare(&Vec::from_iter(read.map(|id| self.parts[id].module)));
    }

    pub(super) fn ids(&self) -> Range<PartId> {
        0..self.parts.len()
    }

    fn is_read(&self, id: PartId) -> bool {
        !self.parts[id].is_runtime && self.parts[id].module.elf().is_some()
    }

    pub(super) fn is_finished(&self, id: PartId) -> bool {
        (self.parts[id].module.elf()).is_some_and(|elf| !elf.kind.is_relocatable())
    }

    /// Empty for the runtime and for IR.
    pub(super) fn survey(&self, id: PartId) -> &'a Survey {
        static EMPTY: LazyLock<Survey> = LazyLock::new(Survey::default);
        match self.is_read(id) {
            true => self.code.survey(self.parts[id].module),
            false => &EMPTY,
        }
    }

    /// Likewise.
    pub(super) fn paths(&self, id: PartId) -> &'a Paths {
        static EMPTY: LazyLock<Paths> = LazyLock::new(Paths::default);
        match self.is_read(id) {
            true => self.code.paths(self.parts[id].module),
            false => &EMPTY,
        }
    }

    pub(super) fn imports(&self, id: PartId) -> impl Iterator<Item = &'a str> + use<'a> {
        let imports = self.parts[id]
            .symbols
            .select(|symbol: Symbol| symbol.kind.is_reference().then_some(()));
        imports.map(|(name, ())| unversioned(name))
    }

    pub(super) fn definitions(&self, id: PartId) -> impl Iterator<Item = &'a str> + use<'a> {
        let defined = self.parts[id]
            .symbols
            .select(|symbol: Symbol| (!symbol.kind.is_reference()).then_some(()));
        defined.map(|(name, ())| name)
    }

    pub(super) fn definer(&self, name: &str) -> Option<PartId> {
        Some(self.references().definers.get(name)?.0 as PartId)
    }

    /// The runtime refers to nothing, and nothing refers to it.
    pub(super) fn referrers(&self, id: PartId) -> &[PartId] {
        &self.references().referrers[id]
    }

    pub(super) fn suppliers(&self, id: PartId) -> &[PartId] {
        &self.references().suppliers[id]
    }

    /// The names that other parts import from this one; some may repeat.
    pub(super) fn imported_from(&self, id: PartId) -> impl Iterator<Item = &'a str> {
        let imports = self.referrers(id).iter().flat_map(|&it| self.imports(it));
        imports.filter(move |name| self.definer(name) == Some(id))
    }

    /// The parts that `next` leads to from `starts`, those included.
    pub(super) fn closure<N: IntoIterator<Item = PartId>>(
        &self,
        starts: impl IntoIterator<Item = PartId>,
        next: impl Fn(PartId) -> N,
    ) -> Vec<bool> {
        let mut is_reached = vec![false; self.parts.len()];
        let mut pending: Vec<_> = starts.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_reached[id], true) {
                pending.extend(next(id).into_iter().filter(|&it| !is_reached[it]));
            }
        }
        is_reached
    }

    fn references(&self) -> &References<'a> {
        self.references.get_or_init(|| {
            let definers = self.definers();
            let mut referrers = vec![Vec::new(); self.parts.len()];
            let mut suppliers = referrers.clone();
            let is_own = |id: &PartId| !self.parts[*id].is_runtime;
            for id in self.ids().filter(is_own) {
                let found = self
                    .imports(id)
                    .filter_map(|name| Some(definers.get(name)?.0 as PartId));
                for definer in found.filter(is_own).filter(|&definer| definer != id) {
                    if referrers[definer].last() != Some(&id) {
                        referrers[definer].push(id);
                        suppliers[id].push(definer);
                    }
                }
            }
            References {
                definers,
                referrers,
                suppliers,
            }
        })
    }

    /// The first of the strongest definitions wins.
    fn definers(&self) -> Definers<'a> {
        let mut definers = Definers::default();
        definers.reserve(self.parts.iter().map(|it| it.symbols.len()).sum::<usize>() / 3);
        for (id, part) in (0..).zip(&self.parts) {
            let is_finished = self.is_finished(id as PartId);
            let strength = |symbol: Symbol| match symbol.kind {
                _ if symbol.kind.is_reference() => None,
                _ if is_finished => Some(Strength::Shared),
                SymbolKind::Defined => Some(Strength::Strong),
                _ => Some(Strength::Weak),
            };
            for (name, strength) in part.symbols.select(strength) {
                let kept = definers.entry(name).or_insert((id, strength));
                if strength > kept.1 {
                    *kept = (id, strength);
                }
            }
        }
        let imports = self.ids().flat_map(|id| self.imports(id));
        let imports = imports.take_while(|_| !self.wrapped.is_empty());
        let real_names = imports.filter_map(|name| Some((name.strip_prefix("__real_")?, name)));
        let real_names = HashMap::from_iter(real_names);
        for name in self.wrapped {
            let wrapper = definers.get(format!("__wrap_{name}").as_str()).copied();
            let real = definers.remove(name.as_str());
            definers.extend(real_names.get(name.as_str()).copied().zip(real));
            definers.extend(wrapper.map(|it| (name.as_str(), it)));
        }
        definers
    }
}
