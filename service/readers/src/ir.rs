//! What bitcode and IR text have in common: both readers feed one [`ModuleBuilder`].

mod assembly;
pub(crate) mod attributes;
pub(crate) mod flags;
pub(crate) mod symbols;

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use subtarget_rules::ir_type::Types;
use subtarget_rules::summary::{
    Attributes, Body, Function, FunctionGroup, FunctionTable, Interfaces, IrForm, IrSummary,
    Kernel, KernelParameter, ModuleFlag, Str, SymbolTable,
};

use crate::budget::Budget;
use crate::bytes::lossy;
use crate::error::Result;
use crate::vector_names::VectorNames;
use crate::{Context, ModuleFacts, Parts};
use attributes::FunctionAttributes;

/// Whether functions of this calling convention are GPU kernels.
pub(crate) fn is_kernel_convention(convention: u64) -> bool {
    matches!(convention, SPIR_KERNEL | AMDGPU_KERNEL)
}

pub(crate) const SPIR_KERNEL: u64 = 76;
pub(crate) const AMDGPU_KERNEL: u64 = 91;

pub(crate) struct ModuleBuilder<'a> {
    parts: Parts,
    budget: &'a Budget,
    groups: Vec<FunctionGroup>,
    group_positions: HashMap<Attributes, u32>,
    functions: FunctionTable,
    kernels: Vec<Kernel>,
    pub(crate) symbols: SymbolTable,
    pub(crate) vector_names: VectorNames,
    pub(crate) types: Types,
}

impl<'a> ModuleBuilder<'a> {
    pub(crate) fn new(context: &Context<'a>) -> Self {
        Self {
            parts: context.parts,
            budget: context.budget,
            groups: Vec::new(),
            // Growing would hash the feature strings again.
            group_positions: HashMap::with_capacity(8),
            functions: FunctionTable::default(),
            kernels: Vec::new(),
            symbols: SymbolTable::default(),
            vector_names: VectorNames::default(),
            types: Types::default(),
        }
    }

    /// Makes room for the functions of a module whose values and names come to no more than this.
    pub(crate) fn reserve(&mut self, values: usize, name_bytes: usize) {
        if self.parts.functions {
            self.functions.reserve(values, name_bytes);
        }
    }

    /// The entry of a function with these attributes, to be completed and passed to
    /// [`Self::define`]. It serves for later functions with the same attributes too.
    pub(crate) fn classify(&mut self, attributes: FunctionAttributes) -> Function {
        let position = self.group_positions.entry(attributes.strings);
        let group = *position.or_insert_with_key(|attributes| {
            self.groups.push(FunctionGroup {
                attributes: attributes.clone(),
                only_resolvers: true,
            });
            self.groups.len() as u32 - 1
        });
        Function {
            group,
            noinline: attributes.inlining.noinline,
            optnone: attributes.inlining.optnone,
            alwaysinline: attributes.inlining.alwaysinline,
            ..Function::default()
        }
    }

    pub(crate) fn define(&mut self, name: &[u8], function: Function) {
        self.groups[function.group as usize].only_resolvers &= function.is_resolver;
        if self.parts.functions {
            self.functions.push(&lossy(name), function);
        }
    }

    pub(crate) fn add_kernel(
        &mut self,
        name: &[u8],
        function: Function,
        parameters: Vec<KernelParameter>,
    ) -> Result<()> {
        self.budget
            .charge_for::<KernelParameter>(parameters.len())?;
        self.kernels.push(Kernel {
            name: lossy(name).into(),
            group: function.group,
            parameters,
        });
        Ok(())
    }

    pub(crate) fn finish(self, form: IrForm, triple: Str, flags: Arc<[ModuleFlag]>) -> ModuleFacts {
        ModuleFacts {
            body: Body::Ir(IrSummary {
                form,
                triple,
                flags,
                groups: self.groups,
            }),
            functions: self.functions,
            symbols: self.symbols,
            interfaces: Interfaces {
                vector_names: self.vector_names.into_sorted(),
                kernels: self.kernels,
                types: self.types,
            },
        }
    }
}
