//! Who needs each feature, and which functions need more than their module.

use std::collections::BTreeMap;

use super::{ModuleNeeds, Needs};
use crate::arch::{FunctionTarget, Target};
use crate::finding::sides;
use crate::ordered::{OrderedMap, position_of};
use crate::summary::{FunctionTable, Module};

/// An extension or feature that the linked program needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement<'a> {
    pub feature: String,
    pub first_module: Module<'a>,
    pub module_count: usize,
}

/// The functions of one module that need more than it does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overrides<'a> {
    pub module: Module<'a>,
    /// Each distinct list of extra features, in order of first definition.
    extras: Vec<Vec<&'static str>>,
    /// For each function group of the module, a position in `extras`.
    by_group: Vec<Option<usize>>,
}

/// Functions that have the same extra features.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override<'t> {
    /// In order of definition.
    pub functions: Vec<&'t str>,
    /// Sorted.
    pub extra_features: &'t [&'static str],
}

impl Overrides<'_> {
    /// How many [`Self::named`] gives.
    pub fn count(&self) -> usize {
        self.extras.len()
    }

    /// Names the functions, given the module's own table.
    pub fn named<'t>(&'t self, table: &'t FunctionTable) -> Vec<Override<'t>> {
        let unnamed = self.extras.iter().map(|extra_features| Override {
            functions: Vec::new(),
            extra_features,
        });
        let mut all: Vec<_> = unnamed.collect();
        for (name, at) in table.select(|function| *self.by_group.get(function.group as usize)?) {
            all[at].functions.push(name);
        }
        all
    }
}

impl<'a> Needs<'a> {
    /// Sorted by feature.
    pub(crate) fn requirements(&self) -> Vec<Requirement<'a>> {
        let mut by_feature = BTreeMap::new();
        for side in sides(self.positions()) {
            let need = &self.distinct[side.value];
            let mut count = |feature| {
                let (_, count) = by_feature.entry(feature).or_insert((side.modules[0], 0));
                *count += side.modules.len();
            };
            for name in self.vocabulary().names(need.features) {
                count(name);
            }
            need.unknown().for_each(count);
        }
        let each = by_feature
            .into_iter()
            .map(|(feature, (first_module, module_count))| Requirement {
                feature: feature.to_owned(),
                first_module,
                module_count,
            });
        each.collect()
    }

    /// In module order.
    pub(crate) fn overrides(&self) -> Vec<Overrides<'a>> {
        self.modules
            .iter()
            .filter_map(|needs| self.overrides_of(needs))
            .collect()
    }

    fn overrides_of(&self, needs: &ModuleNeeds<'a>) -> Option<Overrides<'a>> {
        let ir = needs.module.ir()?;
        let own = self.distinct[needs.need].features;
        let extras = ir
            .groups
            .iter()
            .zip(needs.first_group..)
            .map(|(group, at)| {
                // The resolvers that clang makes for these targets state nothing, and so ask for nothing.
                let is_bare = || {
                    let has_bare_resolvers = match self.target {
                        Target::Aarch64 | Target::I386 | Target::X86_64 => true,
                        Target::Amdgcn | Target::Arm | Target::R600 | Target::Riscv(_) => false,
                    };
                    has_bare_resolvers
                        && group.only_resolvers
                        && !FunctionTarget::of(ir, group).is_stated()
                };
                Some(self.functions.features(at) - own)
                    .filter(|extra| !extra.is_empty() && !is_bare())
            });
        extras.clone().flatten().next()?;
        let mut lists = OrderedMap::default();
        let by_group = extras.map(|extra| {
            let extra = extra?;
            Some(position_of(&mut lists, extra, || {
                self.vocabulary().names(extra).collect()
            }))
        });
        Some(Overrides {
            module: needs.module,
            by_group: by_group.collect(),
            extras: lists.into_values().collect(),
        })
    }
}
