//! The top-level entities of IR text, as far as they are read.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use subtarget_rules::ir_type::lexer::Identity;
use subtarget_rules::summary::Visibility;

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
    /// For each function, its position in `globals` and the offset after `define` or `declare`.
    pub(super) headers: Vec<(usize, usize)>,
    /// The offset after each `vscale_range`.
    pub(super) vscale_ranges: Vec<usize>,
    pub(super) resolvers: HashSet<Identity<'a>>,
    /// The groups of which a link keeps every copy.
    pub(super) undeduplicated: HashSet<Cow<'a, [u8]>>,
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

/// Takes in a word that comes before a global value's type.
pub(super) fn qualify(global: &mut Global, word: &[u8]) {
    match word {
        b"private" | b"internal" => global.linkage = Linkage::Local,
        b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"extern_weak" => {
            global.linkage = Linkage::Weak;
        }
        b"common" => global.linkage = Linkage::Common,
        b"available_externally" => global.linkage = Linkage::AvailableExternally,
        b"hidden" => global.visibility = Visibility::Hidden,
        b"protected" => global.visibility = Visibility::Protected,
        b"thread_local" => global.is_thread_local = true,
        _ => {}
    }
}
