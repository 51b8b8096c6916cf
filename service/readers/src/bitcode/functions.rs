//! The functions that a module defines, and its kernels.

use foldhash::{HashMap, HashMapExt, HashSet};
use subtarget_rules::ir_type::Types;
use subtarget_rules::summary::{Function, KernelParameter};

use super::module::{Definition, Module};
use super::{Tables, USUAL_COUNT};
use crate::Context;
use crate::budget::Budget;
use crate::error::Result;
use crate::ir::symbols::Linkage;
use crate::ir::{ModuleBuilder, is_kernel_convention};

/// Adds the module's functions to `builder`, except those with a name in `known`.
pub(super) fn define(
    module: &Module,
    tables: &mut Tables,
    known: &HashSet<&[u8]>,
    builder: &mut ModuleBuilder,
    context: &mut Context,
) -> Result<()> {
    let resolvers = module.resolvers();
    let resolvers = resolvers.map(|value| tables.constants.without_cast(value?));
    let resolvers: HashSet<u64> = resolvers.collect::<Result<_>>()?;
    builder.reserve(module.global_count() as usize, module.names_size());
    let mut classes = Classes {
        by_list: HashMap::with_capacity(USUAL_COUNT),
        by_group: HashMap::with_capacity(8),
    };
    for definition in module.definitions() {
        let definition = definition?;
        if known.contains(definition.name) {
            continue;
        }
        let function = Function {
            in_comdat: definition.in_comdat,
            is_local: definition.linkage == Linkage::Local,
            is_resolver: resolvers.contains(&definition.value),
            ..classes.of(definition.attribute_list, tables, builder, context)?
        };
        builder.define(definition.name, function);
        if context.parts.interfaces && is_kernel_convention(definition.convention) {
            let parameters =
                kernel_parameters(&definition, tables, &mut builder.types, context.budget)?;
            builder.add_kernel(definition.name, function, parameters)?;
        }
    }
    Ok(())
}

/// Many functions share an attribute list, and many lists differ only in their parameters' groups.
struct Classes {
    by_list: HashMap<u64, Function>,
    by_group: HashMap<Option<u64>, Function>,
}

impl Classes {
    fn of(
        &mut self,
        list: u64,
        tables: &mut Tables,
        builder: &mut ModuleBuilder,
        context: &mut Context,
    ) -> Result<Function> {
        if let Some(&known) = self.by_list.get(&list) {
            return Ok(known);
        }
        let group = tables.attributes.function_group(list)?;
        let class = match self.by_group.get(&group) {
            Some(&known) => known,
            None => {
                let decoded = group.map(|group| tables.attributes.groups.decode(group, context));
                let class = builder.classify(decoded.transpose()?.unwrap_or_default());
                *self.by_group.entry(group).or_insert(class)
            }
        };
        self.by_list.insert(list, class);
        Ok(class)
    }
}

fn kernel_parameters(
    kernel: &Definition,
    tables: &mut Tables,
    types: &mut Types,
    budget: &Budget,
) -> Result<Vec<KernelParameter>> {
    let own_types = tables.types.parameters(kernel.signature)?;
    let passing = (tables.attributes).passing(kernel.attribute_list, own_types.len(), budget)?;
    let parameters = own_types.into_iter().zip(passing);
    let parameters = parameters.map(|(own_type, passing)| {
        let id = (tables.types).export(passing.referent.unwrap_or(own_type), types)?;
        Ok(match passing.referent {
            Some(_) => KernelParameter::ByRef {
                referent: id,
                align: passing.align,
            },
            None => KernelParameter::Value(id),
        })
    });
    parameters.collect()
}
