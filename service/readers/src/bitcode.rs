//! LLVM bitcode.
//!
//! Blocks state their length, so a module is first only mapped out. After that, each table is read
//! just as far as some fact needs it. Function bodies and debug information are never decoded.
//!
//! `inline(always)` marks the steps taken for every record, where profiles showed that a call cost
//! more than the work.

mod abbreviation;
mod assumptions;
pub(crate) mod attribute_group;
mod attribute_tables;
mod bits;
pub(crate) mod block;
mod constants;
mod container;
mod derived_symbols;
mod functions;
mod globals;
mod irsymtab;
mod metadata;
mod module;
mod operands;
mod scalar;
mod sums;
mod table;
mod types;

use foldhash::HashSet;
use subtarget_rules::summary::{Gap, IrForm, IrSummary, Lto};

use crate::context::Context;
use crate::error::{Result, bail};
use crate::ir::symbols::Naming;
use crate::ir::{self, ModuleBuilder};
use crate::kinds::{Kind, ModuleFacts};
use attribute_tables::AttributeTables;
use constants::Constants;
use container::Container;
use irsymtab::PreparedTable;
use module::Module;
use types::TypeTable;

mod block_id {
    pub(super) const BLOCK_INFO: u64 = 0;
    pub(super) const MODULE: u64 = 8;
    pub(super) const ATTRIBUTE_LISTS: u64 = 9;
    pub(super) const ATTRIBUTE_GROUPS: u64 = 10;
    pub(super) const CONSTANTS: u64 = 11;
    pub(super) const FUNCTION_BODY: u64 = 12;
    pub(super) const IDENTIFICATION: u64 = 13;
    pub(super) const VALUE_NAMES: u64 = 14;
    pub(super) const METADATA: u64 = 15;
    pub(super) const TYPES: u64 = 17;
    pub(super) const THIN_SUMMARY: u64 = 20;
    pub(super) const STRING_TABLE: u64 = 23;
    pub(super) const SYMBOL_TABLE: u64 = 25;
}

/// Room for a small module's tables, so that most never grow.
const USUAL_COUNT: usize = 40;

/// The parts of a module that its records refer to by number.
struct Tables<'a> {
    attributes: AttributeTables<'a>,
    constants: Constants<'a>,
    types: TypeTable<'a>,
}

/// A file of several modules, such as a split LTO unit, gets one summary: the first module's triple
/// and flags, and the functions and symbols of all.
pub(crate) fn read(bytes: &[u8], context: &mut Context) -> Result<ModuleFacts> {
    let budget = context.budget;
    let container = Container::read(bytes, budget)?;
    let mut builder = ModuleBuilder::new(context);
    let mut lacks_symbols = context.kinds.contains(Kind::LinkSymbols);
    let (mut heading, mut known) = (None::<IrSummary>, HashSet::default());
    for (position, at) in container.modules.iter().enumerate() {
        let module = Module::read(at, budget, context.memos)?;
        let mut tables = Tables {
            attributes: AttributeTables::new(&module)?,
            constants: Constants::new(&module),
            types: TypeTable::new(&module, budget),
        };
        match &mut heading {
            None => heading = Some(read_heading(&container, &module, &mut tables, context)?),
            Some(first) if is_split(first) && !module.is_thin() => first.lto = Lto::Split,
            Some(_) => {}
        }
        functions::define(&module, &mut tables, &known, &mut builder, context)?;
        if lacks_symbols {
            let naming = Naming::of(&module.data_layout()?);
            if position == 0
                && let Some(table) = PreparedTable::of(&container)
                && let Some(all) = table.read(naming, budget)?
            {
                (builder.symbols, lacks_symbols) = (all, false);
            } else {
                let (globals, asm) = (module.symbols(at)?, module.assembly()?);
                ir::symbols::add_all(&mut builder.symbols, &globals, &asm, naming);
            }
        }
        if context.kinds.contains(Kind::Interfaces) {
            add_vector_names(&module, &mut tables, &mut builder, context)?;
        }
        if context.kinds.contains(Kind::Assumptions) {
            let outcome = assumptions::read(at, &module, &mut builder.assumptions);
            builder.assumptions.note_outcome(outcome);
        }
        if position + 1 < container.modules.len() {
            known.extend(module.defined_names().filter(|name| !name.is_empty()));
        }
    }
    let Some(heading) = heading else {
        bail!("the bitcode holds no module; the file may be truncated");
    };
    if container.modules.len() > 1 + usize::from(heading.lto == Lto::Split) {
        builder.symbols.note(Gap::SeveralModules);
    }
    Ok(builder.finish(heading))
}

/// Whether a second module would come from this one, rather than from joining files.
fn is_split(first: &IrSummary) -> bool {
    first.lto == Lto::Thin && first.integer_flag("EnableSplitLTOUnit") == Some(1)
}

fn read_heading<'a>(
    container: &Container,
    module: &Module<'a>,
    tables: &mut Tables<'a>,
    context: &mut Context,
) -> Result<IrSummary> {
    let named = module
        .enter(block_id::METADATA)
        .map(|block| metadata::read(block, &mut tables.constants, &mut tables.types, context));
    let named = named.transpose()?.unwrap_or_default();
    let strings = &mut context.memos.strings;
    let (lto, triple) = if module.is_summary_only() {
        let triple = PreparedTable::of(container).map(|table| table.triple);
        (Lto::SummaryOnly, strings.intern(triple.unwrap_or_default()))
    } else {
        let lto = if module.is_thin() {
            Lto::Thin
        } else {
            Lto::Full
        };
        (lto, strings.intern(&module.triple()?))
    };
    Ok(IrSummary {
        form: IrForm::Bitcode {
            producer: strings.intern(&container.producer),
        },
        lto,
        triple,
        flags: named.flags,
        groups: Vec::new(),
        names_libraries: named.names_libraries,
    })
}

fn add_vector_names(
    module: &Module,
    tables: &mut Tables,
    builder: &mut ModuleBuilder,
    context: &mut Context,
) -> Result<()> {
    let names = &mut builder.vector_names;
    for global in &module.globals {
        names.offer(module.names.name(global));
    }
    for attributes in tables.attributes.of_all_functions(context.memos)? {
        for (key, value) in attributes.strings.iter() {
            names.offer_attribute(key.as_bytes(), value.as_bytes());
        }
    }
    Ok(())
}

/// A number too large for this is also too large to refer to anything.
fn narrow(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    let rest = bytes.get(usize::try_from(offset).ok()?..)?;
    rest.get(..usize::try_from(size).ok()?)
}
