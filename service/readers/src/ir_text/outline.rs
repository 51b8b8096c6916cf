//! The top-level entities of IR text, as far as they are read.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use subtarget_rules::ir_type::lexer::Identity;

use super::kernels::NamedType;
use super::metadata::NodeAt;
use crate::budget::Budget;
use crate::error::Result;
use crate::ir::attributes::{AttributeList, FunctionAttributes};
use crate::ir::flags::Reference;
use crate::ir::symbols::{Global, Linkage};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) triple: Cow<'a, [u8]>,
    pub(super) data_layout: Cow<'a, [u8]>,
    pub(super) assembly: Vec<u8>,
    pub(super) globals: Vec<Global<'a>>,
    pub(super) definitions: Vec<Definition<'a>>,
    pub(super) resolvers: HashSet<Identity<'a>>,
    pub(super) attribute_groups: HashMap<u64, AttributeList>,
    pub(super) named_types: Vec<NamedType<'a>>,
    pub(super) nodes: Vec<NodeAt>,
    pub(super) flags: Vec<Reference>,
    pub(super) names_libraries: bool,
    /// The text has entries such as `^0 = module: …`.
    pub(super) has_summary: bool,
}

pub(super) struct Definition<'a> {
    /// A position in the outline's globals.
    pub(super) global: usize,
    pub(super) name: Identity<'a>,
    pub(super) attributes: Written,
    pub(super) in_comdat: bool,
    /// For a kernel, the offset after the `(` of its parameters.
    pub(super) kernel_parameters: Option<usize>,
}

/// A function's attributes as its header has them.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Written {
    pub(super) in_place: AttributeList,
    pub(super) groups: Vec<u64>,
}

impl Written {
    /// Like LLVM, this takes a group that is never defined for an empty one.
    pub(super) fn resolve(
        &self,
        groups: &HashMap<u64, FunctionAttributes>,
        budget: &Budget,
    ) -> Result<FunctionAttributes> {
        let mut all = self.in_place.clone();
        for group in self.groups.iter().filter_map(|id| groups.get(id)) {
            all.add_group(group, budget)?;
        }
        Ok(all.finish())
    }
}

pub(super) fn linkage(word: &[u8]) -> Option<Linkage> {
    Some(match word {
        b"private" | b"internal" => Linkage::Local,
        b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"extern_weak" => Linkage::Weak,
        b"common" => Linkage::Common,
        b"available_externally" => Linkage::AvailableExternally,
        _ => return None,
    })
}
