//! The types and conventions of a module's visible functions, and the vector lengths that it assumes.

use foldhash::{HashMap, HashSet};

use super::attribute_group::Attribute;
use super::block::{Block, Visitor};
use super::container::ModuleAt;
use super::globals::{self, FUNCTION};
use super::module::Module;
use super::operands::Fields;
use super::types::TypeTable;
use super::{block_id, slice};

use crate::error::Result;
use crate::ir::assumptions::{AssumptionsBuilder, Header, WIDE_ALIGNMENT};

const ALIGN: u64 = 1;
const BY_VALUE: u64 = 3;
const STRUCT_RETURN: u64 = 29;
const VSCALE_RANGE: u64 = 74;

pub(super) fn read<'a>(
    at: &ModuleAt<'a>,
    module: &Module<'a>,
    builder: &mut AssumptionsBuilder,
) -> Result<()> {
    if module.is_summary_only() {
        return Ok(());
    }
    let mut groups = Groups {
        builder,
        wide: HashSet::default(),
    };
    visit_all(module.enter(block_id::ATTRIBUTE_GROUPS), &mut groups)?;
    let mut lists = Lists {
        wide_groups: groups.wide,
        is_wide: vec![false],
    };
    if !lists.wide_groups.is_empty() {
        visit_all(module.enter(block_id::ATTRIBUTE_LISTS), &mut lists)?;
    }
    let mut functions = Functions {
        names: module.names.bytes,
        wide_lists: lists.is_wide,
        types: &mut TypeTable::new(module, module.budget()),
        known: HashMap::default(),
        builder,
    };
    visit_all(
        Some(Block::enter(at.block, module.budget())),
        &mut functions,
    )
}

fn visit_all<'a>(block: Option<Block<'a>>, visitor: &mut impl Visitor<'a>) -> Result<()> {
    if let Some(mut block) = block {
        while block.next_with(visitor)?.is_some() {}
    }
    Ok(())
}

struct Groups<'b> {
    builder: &'b mut AssumptionsBuilder,
    /// The groups of parameters that are a wide value in memory.
    wide: HashSet<u64>,
}

impl<'a> Visitor<'a> for Groups<'_> {
    fn visit(&mut self, _: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        let [number, _slot] = operands.require()?;
        let (mut is_in_memory, mut is_aligned) = (false, false);
        // Strings come last.
        while let Some(attribute @ (Attribute::Plain(_) | Attribute::Valued(..))) =
            Attribute::read(operands)?
        {
            match attribute {
                Attribute::Valued(VSCALE_RANGE, packed) => self
                    .builder
                    .add_vscale_range(packed >> 32, packed & 0xffff_ffff),
                Attribute::Valued(ALIGN, bytes) => is_aligned = bytes >= WIDE_ALIGNMENT,
                Attribute::Valued(BY_VALUE | STRUCT_RETURN, _) => is_in_memory = true,
                _ => {}
            }
        }
        if is_in_memory && is_aligned {
            self.wide.insert(number);
        }
        Ok(())
    }
}

struct Lists {
    wide_groups: HashSet<u64>,
    /// Lists count from 1.
    is_wide: Vec<bool>,
}

impl<'a> Visitor<'a> for Lists {
    fn visit(&mut self, _: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        let mut groups = std::iter::from_fn(|| operands.next());
        self.is_wide
            .push(groups.any(|group| self.wide_groups.contains(&group)));
        Ok(())
    }
}

struct Functions<'a, 'b> {
    names: &'a [u8],
    wide_lists: Vec<bool>,
    types: &'b mut TypeTable<'a>,
    /// By the number of a function's type.
    known: HashMap<u64, Header>,
    builder: &'b mut AssumptionsBuilder,
}

impl<'a> Visitor<'a> for Functions<'a, '_> {
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        if code != FUNCTION {
            return Ok(());
        }
        let [
            offset,
            size,
            of_type,
            convention,
            is_declaration,
            linkage,
            list,
        ] = operands.require()?;
        let (name, linkage) = (
            slice(self.names, offset, size).unwrap_or_default(),
            globals::linkage(linkage),
        );
        if !AssumptionsBuilder::is_visible(name, linkage) {
            return Ok(());
        }
        let typed = match self.known.get(&of_type) {
            Some(&known) => known,
            None => {
                let header = self.types.header(of_type)?;
                *self.known.entry(of_type).or_insert(header)
            }
        };
        let header = Header {
            convention,
            has_wide_value_in_memory: self.wide_lists.get(list as usize) == Some(&true),
            ..typed
        };
        self.builder.add(name, linkage, is_declaration != 0, header);
        Ok(())
    }
}
