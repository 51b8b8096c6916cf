//! What ld.lld makes of modules for one machine.

use super::{Section, amdgpu, notes, riscv};
use crate::Toolchain;
use crate::finding::{Blame, Finding};
use crate::summary::{ElfKind, Module};
use crate::target::riscv::{Abi, Isa};
use crate::target::{Machine, Target};

/// A link, with its modules in load order.
pub(crate) struct Linker<'a> {
    pub(super) toolchain: Toolchain,
    pub(super) machine: Machine<'a>,
    pub(super) blame: Blame,
    /// Those that become part of the output.
    pub(super) linked: Vec<Module<'a>>,
    /// Those that the output only runs with.
    pub(super) shared: Vec<Module<'a>>,
}

/// Where a finding stops the link, the other fields are only a best guess.
#[derive(Default)]
pub(crate) struct Output<'a> {
    /// Within one target, in the order of the linker's own checks.
    pub(crate) findings: Vec<Finding<'a>>,
    pub(crate) elf_flags: u32,
    pub(crate) riscv_abi: Option<Abi>,
    /// `Tag_RISCV_arch`.
    pub(crate) arch: Option<Isa>,
    /// Sorted by name.
    pub(crate) sections: Vec<Section>,
}

/// Whether a module's code goes into the output, as that of a shared library does not.
pub(crate) fn is_linked_in(module: Module) -> bool {
    module
        .elf()
        .is_none_or(|elf| elf.kind == ElfKind::Relocatable)
}

impl<'a> Linker<'a> {
    /// All of `modules` must be for `machine`, which need not have rules.
    pub(crate) fn new(
        toolchain: Toolchain,
        machine: Machine<'a>,
        modules: &[Module<'a>],
        blame: Blame,
    ) -> Self {
        let (linked, shared) = modules.iter().partition(|&&module| is_linked_in(module));
        Self {
            toolchain,
            machine,
            blame,
            linked,
            shared,
        }
    }

    /// Where there is nothing to link, describes the shared libraries and executables themselves.
    #[must_use]
    pub(crate) fn or_finished_files(mut self) -> Self {
        if self.linked.is_empty() {
            std::mem::swap(&mut self.linked, &mut self.shared);
        }
        self
    }

    pub(crate) fn link(&self) -> Output<'a> {
        let mut output = Output::default();
        match self.machine.target() {
            Ok(Target::Riscv(xlen)) => riscv::link(self, xlen, &mut output),
            Ok(target @ (Target::Amdgcn | Target::R600)) => amdgpu::link(self, target, &mut output),
            _ => {}
        }
        notes::link(self, &mut output);
        output.sections.sort_by_key(|section| section.name);
        output
    }
}
