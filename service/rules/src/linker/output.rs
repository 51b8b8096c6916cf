//! The `e_flags`, attributes and notes that a linker merges into its output.

mod amdgpu_flags;
mod arm_attributes;
mod attribute_section;
mod gnu_properties;
mod notes;
mod properties;
mod protections;
mod riscv_attributes;
mod z_options;

use super::{Linker, Version};
use crate::Toolchain;
use crate::arch::riscv::{Abi, Isa};
use crate::arch::{Machine, Target};
use crate::finding::{Blame, Finding};
use crate::summary::{AssumptionsByInput, Module};

/// The modules of a link for one machine, in load order.
pub(crate) struct Merger<'a> {
    pub(crate) linker: Linker,
    pub(crate) version: Version,
    pub(crate) toolchain: Toolchain,
    pub(crate) z_keywords: &'a [String],
    /// For each input, whether it is the toolchain's runtime. It is empty outside a link.
    pub(crate) runtime: Vec<bool>,
    /// The question is about a link that names its linker.
    pub(crate) is_real_link: bool,
    pub(crate) machine: Machine<'a>,
    pub(crate) target: Target,
    pub(crate) blame: Blame,
    pub(crate) assumptions: AssumptionsByInput<'a>,
    /// The modules that become part of the output.
    pub(crate) linked: Vec<Module<'a>>,
    /// The modules that the output only runs with.
    pub(crate) shared: Vec<Module<'a>>,
}

/// Where a finding stops the link, the other fields are only a best guess.
#[derive(Default)]
pub(crate) struct Output<'a> {
    /// Within one target, in the order of the linker's own checks.
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) elf_flags: u32,
    pub(crate) riscv_abi: Option<Abi>,
    /// What the inputs declare, with every implied extension added.
    pub(crate) arch: Option<Isa>,
    /// `Tag_RISCV_arch`, as the linker writes it.
    pub(crate) recorded_arch: String,
    /// Sorted by name.
    pub(crate) sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: &'static str,
    pub content: Vec<u8>,
    /// The content, decoded, in order.
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub tag: u32,
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Number(u64),
    Text(String),
}

impl<'a> Merger<'a> {
    /// Where there is nothing to link, describes the shared libraries and executables themselves.
    #[must_use]
    pub(crate) fn or_finished_files(mut self) -> Self {
        if self.linked.is_empty() {
            std::mem::swap(&mut self.linked, &mut self.shared);
        }
        self
    }

    pub(crate) fn merge(&self) -> Output<'a> {
        let mut output = Output::default();
        match self.target {
            Target::Amdgcn | Target::R600 => amdgpu_flags::merge(self, &mut output),
            Target::Arm => arm_attributes::merge(self, &mut output),
            Target::Riscv(xlen) => riscv_attributes::merge(self, xlen, &mut output),
            Target::Aarch64 | Target::I386 | Target::X86_64 => {}
        }
        notes::merge(self, &mut output);
        output.sections.sort_by_key(|section| section.name);
        output
    }
}
