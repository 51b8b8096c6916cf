//! Estimates of the memory that decoded records take.
//!
//! A shared string counts wherever it is used. That errs on the safe side, and it also measures
//! how large a response that spells the record out would be.

use std::sync::Arc;

use subtarget_rules::ir_type::Type;
use subtarget_rules::summary::{
    AttributeSection, AttributeSubsection, Body, BuildAttribute, FlagValue, FunctionGroup,
    GnuProperty, Interfaces, IrForm, Kernel, ModuleFlag, ModuleSummary, NameTable, Str,
};

/// The allocator's bookkeeping and rounding, for each allocation.
const ALLOCATION: usize = 24;

pub(crate) trait Footprint {
    fn heap_bytes(&self) -> usize;
}

/// For a list whose items own nothing.
fn flat<T>(items: &[T]) -> usize {
    if items.is_empty() {
        0
    } else {
        ALLOCATION + size_of_val(items)
    }
}

impl<T: Footprint> Footprint for [T] {
    fn heap_bytes(&self) -> usize {
        flat(self) + self.iter().map(T::heap_bytes).sum::<usize>()
    }
}

impl<T: Footprint> Footprint for Vec<T> {
    fn heap_bytes(&self) -> usize {
        self.as_slice().heap_bytes() + (self.capacity() - self.len()) * size_of::<T>()
    }
}

impl Footprint for Str {
    fn heap_bytes(&self) -> usize {
        ALLOCATION + size_of::<Arc<str>>() + self.len()
    }
}

impl Footprint for ModuleSummary {
    fn heap_bytes(&self) -> usize {
        let body = match &self.body {
            Body::Elf(elf) => elf.attribute_sections.heap_bytes() + elf.properties.heap_bytes(),
            Body::Ir(ir) => {
                let producer = match &ir.form {
                    IrForm::Bitcode { producer } => producer.heap_bytes(),
                    IrForm::Text => 0,
                };
                producer + ir.triple.heap_bytes() + ir.flags.heap_bytes() + ir.groups.heap_bytes()
            }
        };
        body + self.member.as_ref().map_or(0, Str::heap_bytes)
    }
}

impl Footprint for ModuleFlag {
    fn heap_bytes(&self) -> usize {
        let value = match &self.value {
            FlagValue::Text(text) => text.heap_bytes(),
            FlagValue::List(list) => list.heap_bytes(),
            _ => 0,
        };
        self.key.heap_bytes() + value
    }
}

impl Footprint for FunctionGroup {
    fn heap_bytes(&self) -> usize {
        let pairs = self.attributes.iter();
        pairs
            .map(|(key, value)| size_of::<[Str; 2]>() + key.heap_bytes() + value.heap_bytes())
            .sum()
    }
}

impl Footprint for AttributeSection {
    fn heap_bytes(&self) -> usize {
        self.subsections.heap_bytes()
    }
}

impl Footprint for AttributeSubsection {
    fn heap_bytes(&self) -> usize {
        self.vendor.heap_bytes() + self.attributes.heap_bytes()
    }
}

impl Footprint for BuildAttribute {
    fn heap_bytes(&self) -> usize {
        self.value.as_text().map_or(0, Str::heap_bytes)
    }
}

impl Footprint for GnuProperty {
    fn heap_bytes(&self) -> usize {
        flat(&self.data)
    }
}

impl<T: Copy> Footprint for NameTable<T> {
    fn heap_bytes(&self) -> usize {
        2 * ALLOCATION + self.capacity_in_bytes()
    }
}

impl Footprint for Interfaces {
    fn heap_bytes(&self) -> usize {
        self.vector_names.heap_bytes() + self.kernels.heap_bytes() + self.types.0.heap_bytes()
    }
}

impl Footprint for Kernel {
    fn heap_bytes(&self) -> usize {
        self.name.heap_bytes() + flat(&self.parameters)
    }
}

impl Footprint for Type {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Struct { fields: types, .. }
            | Self::Function {
                parameters: types, ..
            } => flat(types),
            Self::Named { name, .. } | Self::Other(name) => name.heap_bytes(),
            _ => 0,
        }
    }
}
