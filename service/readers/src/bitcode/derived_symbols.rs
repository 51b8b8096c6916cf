//! A module's global values as symbols, for a file without a usable prepared table.

use super::block::Visitor;
use super::globals::{ALIAS, FUNCTION, IFUNC, VARIABLE, linkage};
use super::irsymtab::visibility;
use super::operands::Fields;
use super::slice;
use crate::budget::Budget;
use crate::error::Result;
use crate::ir::symbols::{Global, GlobalKind};

const COMDAT: u32 = 12;
/// Every copy of a group with this selection kind is kept.
const NO_DEDUPLICATION: u64 = 4;

/// It takes a pass of its own, so that the usual pass decodes fewer operands.
pub(super) struct SymbolCollector<'a> {
    pub(super) names: &'a [u8],
    pub(super) budget: &'a Budget,
    pub(super) comdats: Vec<Option<&'a [u8]>>,
    pub(super) globals: Vec<Global<'a>>,
}

impl<'a> Visitor<'a> for SymbolCollector<'a> {
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        if !matches!(code, COMDAT | VARIABLE | FUNCTION | ALIAS | IFUNC) {
            return Ok(());
        }
        // Records leave out trailing operands that have their default, which is 0.
        let fields: [u64; 15] = std::array::from_fn(|_| operands.next().unwrap_or(0));
        let name = slice(self.names, fields[0], fields[1]).unwrap_or_default();
        let (kind, is_declaration, visible, thread_local, comdat) = match code {
            VARIABLE => (
                GlobalKind::Variable,
                fields[4] == 0,
                fields[8],
                fields[9],
                fields[13],
            ),
            FUNCTION => (
                GlobalKind::Function,
                fields[4] != 0,
                fields[9],
                0,
                fields[14],
            ),
            ALIAS => (GlobalKind::Alias, false, fields[6], fields[8], 0),
            IFUNC => (GlobalKind::Ifunc, false, fields[6], 0, 0),
            _ => {
                self.comdats
                    .push((fields[2] != NO_DEDUPLICATION).then_some(name));
                return Ok(());
            }
        };
        let comdat = comdat
            .checked_sub(1)
            .and_then(|at| *self.comdats.get(at as usize)?);
        self.budget.charge(comdat.map_or(0, <[u8]>::len))?;
        self.globals.push(Global {
            linkage: linkage(fields[5]),
            is_declaration,
            visibility: visibility(visible),
            is_thread_local: thread_local != 0,
            comdat: comdat.map(Into::into),
            ..Global::new(name.into(), kind)
        });
        Ok(())
    }
}
