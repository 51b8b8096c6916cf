//! The functions that a module defines, and its kernels.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use subtarget_rules::ir_type::Types;
use subtarget_rules::summary::{Function, KernelParameter};

use super::globals::{Definition, Form};
use super::module::Module;
use super::{Tables, USUAL_COUNT};
use crate::context::Context;
use crate::error::Result;
use crate::ir::ModuleBuilder;
use crate::ir::symbols::Linkage;
use crate::kinds::Kind;

/// Adds the module's functions to `builder`, except those with a name in `known`.
pub(super) fn define(
    module: &Module,
    tables: &mut Tables,
    known: &HashSet<&[u8]>,
    builder: &mut ModuleBuilder,
    context: &mut Context,
) -> Result<()> {
    let mut resolvers = HashSet::default();
    for global in &module.globals {
        if let Form::Ifunc { resolver } = global.form {
            resolvers.insert(tables.constants.without_cast(resolver.into())?);
        }
    }
    builder.reserve(module.defined_names().map(<[u8]>::len));
    let mut classes = Classes {
        by_list: Vec::with_capacity(USUAL_COUNT),
        by_group: Vec::with_capacity(USUAL_COUNT),
    };
    let mut kernels = HashMap::default();
    for (value, global) in (0..).zip(&module.globals) {
        let Form::Definition(definition) = global.form else {
            continue;
        };
        if known.contains(module.names.name(global)) {
            continue;
        }
        let name = module.names.name_as_text(global);
        let function = Function {
            in_comdat: definition.in_comdat,
            is_local: global.linkage == Linkage::Local,
            ..classes.of(definition.attribute_list, tables, builder, context)?
        };
        builder.define(&name, function, resolvers.contains(&value));
        if context.kinds.contains(Kind::Interfaces) && definition.is_kernel {
            let parameters = match kernels.entry((definition.signature, definition.attribute_list))
            {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(kernel_parameters(
                    &definition,
                    tables,
                    &mut builder.types,
                    context,
                )?),
            };
            builder.add_kernel(&name, function, parameters.clone())?;
        }
    }
    Ok(())
}

/// Many functions share an attribute list, and many lists differ only in their parameters' groups.
struct Classes {
    by_list: Vec<Option<Function>>,
    by_group: Vec<Option<Function>>,
}

impl Classes {
    #[inline]
    fn of(
        &mut self,
        list: u32,
        tables: &mut Tables,
        builder: &mut ModuleBuilder,
        context: &mut Context,
    ) -> Result<Function> {
        if let Some(&Some(known)) = self.by_list.get(list as usize) {
            return Ok(known);
        }
        // This fails for a list that the file does not have, and so bounds `by_list`.
        let class = match tables.attributes.function_in(list, context.memos)? {
            Some(group) => *slot(&mut self.by_group, group)
                .get_or_insert_with(|| builder.classify(tables.attributes.function(group))),
            None => builder.classify(&Default::default()),
        };
        Ok(*slot(&mut self.by_list, list as usize).insert(class))
    }
}

fn slot(classes: &mut Vec<Option<Function>>, at: usize) -> &mut Option<Function> {
    if classes.len() <= at {
        classes.resize(at + 1, None);
    }
    &mut classes[at]
}

fn kernel_parameters(
    kernel: &Definition,
    tables: &mut Tables,
    types: &mut Types,
    context: &mut Context,
) -> Result<Vec<KernelParameter>> {
    let own_types = tables.types.parameters(kernel.signature.into())?;
    let passing =
        (tables.attributes).passing(kernel.attribute_list, own_types.len(), context.memos)?;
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
