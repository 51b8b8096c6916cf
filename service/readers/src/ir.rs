//! What bitcode and IR text have in common: both readers feed one [`ModuleBuilder`].

mod assembly;
pub(crate) mod assumptions;
pub(crate) mod attributes;
pub(crate) mod flags;
pub(crate) mod symbols;

use foldhash::HashMap;
use subtarget_rules::ir_type::Types;
use subtarget_rules::summary::{
    Attributes, Body, Function, FunctionGroup, FunctionTable, Interfaces, IrSummary, Kernel,
    KernelParameter,
};

use crate::budget::Budget;
use crate::context::Context;
use crate::error::Result;
use crate::kinds::{Kind, Kinds, ModuleFacts, ModuleParts};
use crate::symbols_builder::SymbolsBuilder;
use crate::vector_names::VectorNames;
use assumptions::AssumptionsBuilder;
use attributes::FunctionAttributes;

/// Whether functions of this calling convention are GPU kernels.
pub(crate) fn is_kernel_convention(convention: u64) -> bool {
    matches!(convention, SPIR_KERNEL | AMDGPU_KERNEL)
}

pub(crate) const SPIR_KERNEL: u64 = 76;
pub(crate) const AMDGPU_KERNEL: u64 = 91;

/// The name of the metadata that lists the libraries which a module asks for.
pub(crate) const LIBRARIES_NAME: &[u8] = b"llvm.dependent-libraries";

pub(crate) struct ModuleBuilder<'a> {
    kinds: Kinds,
    budget: &'a Budget,
    groups: Vec<FunctionGroup>,
    group_positions: HashMap<Attributes, u32>,
    functions: FunctionTable,
    kernels: Vec<Kernel>,
    pub(crate) symbols: SymbolsBuilder,
    pub(crate) vector_names: VectorNames,
    pub(crate) types: Types,
    pub(crate) assumptions: AssumptionsBuilder,
}

impl<'a> ModuleBuilder<'a> {
    pub(crate) fn new(context: &Context<'a>) -> Self {
        Self {
            kinds: context.kinds,
            budget: context.budget,
            groups: Vec::new(),
            group_positions: HashMap::default(),
            functions: FunctionTable::default(),
            kernels: Vec::new(),
            symbols: SymbolsBuilder::default(),
            vector_names: VectorNames::default(),
            types: Types::default(),
            assumptions: AssumptionsBuilder::default(),
        }
    }

    /// Makes room for functions whose names have these lengths.
    pub(crate) fn reserve(&mut self, names: impl Iterator<Item = usize>) {
        if self.kinds.contains(Kind::Functions) {
            let (count, bytes) = names.fold((0, 0), |(count, bytes), it| (count + 1, bytes + it));
            self.functions.reserve(count, bytes);
        }
    }

    /// The entry of a function with these attributes, to be completed and passed to
    /// [`Self::define`]. It serves for later functions with the same attributes too.
    pub(crate) fn classify(&mut self, attributes: &FunctionAttributes) -> Function {
        let strings = &attributes.strings;
        let group = self.group_positions.get(strings).copied();
        let group = group.unwrap_or_else(|| {
            let position = self.groups.len() as u32;
            self.group_positions.insert(strings.clone(), position);
            self.groups.push(FunctionGroup {
                attributes: strings.clone(),
                only_resolvers: true,
            });
            position
        });
        Function {
            group,
            noinline: attributes.inlining.noinline,
            optnone: attributes.inlining.optnone,
            alwaysinline: attributes.inlining.alwaysinline,
            ..Function::default()
        }
    }

    #[inline]
    pub(crate) fn define(&mut self, name: &str, function: Function, is_resolver: bool) {
        self.groups[function.group as usize].only_resolvers &= is_resolver;
        if self.kinds.contains(Kind::Functions) {
            self.functions.push(name, function);
        }
    }

    pub(crate) fn add_kernel(
        &mut self,
        name: &str,
        function: Function,
        parameters: Vec<KernelParameter>,
    ) -> Result<()> {
        self.budget
            .charge_for::<KernelParameter>(parameters.len())?;
        self.kernels.push(Kernel {
            name: name.into(),
            group: function.group,
            parameters,
        });
        Ok(())
    }

    /// `summary` is what the module says of itself as a whole; this adds its function groups.
    pub(crate) fn finish(self, mut summary: IrSummary) -> ModuleFacts {
        summary.groups = self.groups;
        let interfaces = Interfaces {
            vector_names: self.vector_names.into_sorted(),
            kernels: self.kernels,
            types: self.types,
        };
        let parts = ModuleParts {
            functions: self.functions,
            link_symbols: self.symbols.symbols,
            interfaces,
            assumptions: self.assumptions.finish(),
            ..ModuleParts::default()
        };
        let body = Body::Ir(summary);
        ModuleFacts { body, parts }
    }
}
