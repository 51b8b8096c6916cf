//! A module's variables, functions, aliases and ifuncs.

use std::borrow::Cow;
use std::ops::Range;

use super::block::Visitor;
use super::narrow;
use super::operands::Fields;
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::ir::is_kernel_convention;
use crate::ir::symbols::Linkage;

pub(super) const VARIABLE: u32 = 7;
pub(super) const FUNCTION: u32 = 8;
pub(super) const ALIAS: u32 = 14;
pub(super) const IFUNC: u32 = 18;

/// The names of the globals of one or more modules, end to end.
#[derive(Clone, Copy)]
pub(super) struct StringTable<'a> {
    pub(super) bytes: &'a [u8],
    /// `bytes` if all are UTF-8, and otherwise empty. One check costs less than one for each name.
    text: &'a str,
}

impl<'a> StringTable<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let text = str::from_utf8(bytes).unwrap_or_default();
        Self { bytes, text }
    }

    pub(super) fn name(&self, global: &GlobalRecord) -> &'a [u8] {
        &self.bytes[global.name()]
    }

    #[inline]
    pub(super) fn name_as_text(&self, global: &GlobalRecord) -> Cow<'a, str> {
        let checked = self.text.get(global.name());
        checked.map_or_else(|| String::from_utf8_lossy(self.name(global)), Cow::Borrowed)
    }
}

/// This is kept small, since a linked program has hundreds of thousands.
pub(super) struct GlobalRecord {
    /// The place of the name in the string table.
    name: Range<u32>,
    pub(super) linkage: Linkage,
    pub(super) form: Form,
}

impl GlobalRecord {
    fn name(&self) -> Range<usize> {
        self.name.start as usize..self.name.end as usize
    }
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// A variable, an alias, or a function without a body.
    Other,
    Definition(Definition),
    Ifunc {
        resolver: u32,
    },
}

/// A function that has a body.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub(super) signature: u32,
    /// Lists count from 1, and 0 stands for none.
    pub(super) attribute_list: u32,
    pub(super) is_kernel: bool,
    pub(super) in_comdat: bool,
}

/// Collects the globals among a module's records.
pub(super) struct Collector<'a> {
    pub(super) globals: Vec<GlobalRecord>,
    pub(super) names: StringTable<'a>,
    pub(super) budget: &'a Budget,
    pub(super) has_types: bool,
}

impl<'a> Visitor<'a> for Collector<'a> {
    #[inline(always)]
    fn visit(&mut self, code: u32, operands: &mut impl Fields<'a>) -> Result<()> {
        if !matches!(code, VARIABLE | FUNCTION | ALIAS | IFUNC) {
            return Ok(());
        }
        let [offset, size, of_type, fourth, fifth, linkage_code] = operands.require()?;
        let end = u32::try_from(offset.saturating_add(size)).ok();
        let Some(end) = end.filter(|&end| end as usize <= self.names.bytes.len()) else {
            bail!("invalid bitcode: a name lies outside the string table");
        };
        (self.budget).charge(size_of::<GlobalRecord>() + size as usize)?;
        let form = match code {
            FUNCTION if fifth == 0 => 'defined: {
                let attribute_list = match operands.require() {
                    Ok([list]) => list,
                    // A file for the thin link has no types, and its records end with the linkage.
                    Err(_) if !self.has_types => break 'defined Form::Other,
                    Err(error) => return Err(error),
                };
                operands.pass(7);
                let [comdat] = operands.require()?;
                Form::Definition(Definition {
                    signature: narrow(of_type),
                    attribute_list: narrow(attribute_list),
                    is_kernel: is_kernel_convention(fourth),
                    in_comdat: comdat != 0,
                })
            }
            IFUNC => Form::Ifunc {
                resolver: narrow(fifth),
            },
            _ => Form::Other,
        };
        self.globals.push(GlobalRecord {
            name: offset as u32..end,
            linkage: linkage(linkage_code),
            form,
        });
        Ok(())
    }
}

pub(super) fn linkage(code: u64) -> Linkage {
    match code {
        3 | 9 | 13 | 14 => Linkage::Local,
        1 | 4 | 7 | 10 | 11 | 16..=19 => Linkage::Weak,
        8 => Linkage::Common,
        12 => Linkage::AvailableExternally,
        _ => Linkage::External,
    }
}
