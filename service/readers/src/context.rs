//! What the readers of all formats are given.

use std::sync::Arc;

use subtarget_rules::summary::AttributeSection;

use crate::bitcode::attribute_group::KnownStrings;
use crate::bitcode::block::BlockInfos;
use crate::budget::Budget;
use crate::kinds::Kinds;
use crate::memo::{FlagLists, Memo, Strings};

/// What the reading of one file shares.
pub(crate) struct Context<'a> {
    pub(crate) kinds: Kinds,
    pub(crate) max_nesting: usize,
    pub(crate) budget: &'a Budget,
    pub(crate) memos: &'a mut Memos,
}

/// What a [`Reader`](crate::Reader) remembers from one file to the next.
#[derive(Default)]
pub(crate) struct Memos {
    pub(crate) strings: Strings,
    pub(crate) attribute_sections: Memo<Arc<[AttributeSection]>, 32>,
    pub(crate) known_strings: KnownStrings,
    pub(crate) block_infos: BlockInfos,
    pub(crate) flag_lists: FlagLists,
    /// A buffer in which to put a memo's key together.
    pub(crate) key: Vec<u8>,
}
