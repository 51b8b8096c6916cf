//! The modules of a link, each in the form in which this linker sees it.

use super::Linker;
use super::command::Link;
use crate::summary::{ElfKind, EmbeddedLto, LtoCompiler, Module, References, Str, Symbols};

/// A position among the link's units.
pub(crate) type UnitId = usize;

#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub(crate) module: Module<'a>,
    pub(crate) kind: UnitKind,
    /// The module's record.
    pub(crate) record: &'a Symbols,
    /// The symbols that the linker resolves: those of the intermediate code, if it takes that.
    pub(crate) symbols: &'a Symbols,
    /// Set if the unit only offers its definitions until a reference pulls it. The units of one
    /// archive, thin archive or `--start-lib` have the position of its first input.
    pub(crate) archive: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnitKind {
    Object,
    /// Intermediate code, which LTO may drop or add to.
    Lto,
    Shared,
    /// A shared library that only another one names.
    Indirect,
}

impl<'a> Unit<'a> {
    pub(crate) fn is_linked_in(&self) -> bool {
        matches!(self.kind, UnitKind::Object | UnitKind::Lto)
    }

    /// Whether it is a shared library on the line that has no section headers, which linkers need.
    pub(crate) fn is_sectionless(&self) -> bool {
        self.kind == UnitKind::Shared
            && self
                .record
                .dynamic
                .as_ref()
                .is_some_and(|it| it.is_sectionless)
    }

    pub(crate) fn soname(&self) -> Option<&'a str> {
        self.record.dynamic.as_ref()?.soname.as_deref()
    }

    /// The intermediate code of an ELF object, if the linker takes it in place of the object.
    pub(crate) fn claimed_code(&self) -> Option<&'a EmbeddedLto> {
        self.record
            .lto
            .as_deref()
            .filter(|_| self.kind == UnitKind::Lto)
    }

    /// Whether it is a slim GCC object, of which a linker without the plugin sees nothing.
    pub(crate) fn is_unread_slim(&self) -> bool {
        let is_slim = self
            .module
            .elf()
            .is_some_and(|elf| elf.kind == ElfKind::SlimLto);
        is_slim && self.kind == UnitKind::Object
    }

    /// What such an object would define for a linker with the plugin.
    pub(crate) fn unread_definitions(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let code = self.record.lto.as_ref().filter(|_| self.is_unread_slim());
        let symbols = code.into_iter().flat_map(|code| code.symbols.table.iter());
        let defined = symbols.filter(|(_, it)| !it.kind.is_reference());
        defined.map(|(name, _)| name)
    }

    /// An object's relocations, where they have been read.
    pub(crate) fn references(&self, link: &Link<'a>) -> Option<&'a References> {
        let all = link.inputs[self.module.input].references;
        let references = all.get(self.module.index)?;
        (references.is_read() && self.kind == UnitKind::Object).then_some(references)
    }
}

/// The units in command-line order, and the ELF inputs that are neither objects nor libraries.
pub(crate) fn of<'a>(link: &Link<'a>) -> (Vec<Unit<'a>>, Vec<Module<'a>>) {
    let (mut units, mut misfits) = (Vec::new(), Vec::new());
    let mut run_start = 0;
    for (position, input) in link.inputs.iter().enumerate() {
        let state = &input.state;
        let previous = &link.inputs[position.saturating_sub(1)].state;
        if !(state.lazy && previous.lazy && state.thin_archive == previous.thin_archive) {
            run_start = position;
        }
        let modules = input.summary.modules_at(position).zip(input.symbols);
        for (module, record) in modules.filter(|_| !state.skipped) {
            let is_member = module.summary.member.is_some();
            let claimed = record.lto.as_deref().filter(|lto| claims(link, lto));
            let kind = match module.elf().map(|elf| elf.kind) {
                None => UnitKind::Lto,
                Some(ElfKind::Relocatable | ElfKind::SlimLto) if claimed.is_some() => UnitKind::Lto,
                Some(ElfKind::Relocatable | ElfKind::SlimLto) => UnitKind::Object,
                // Linkers pass over other members.
                Some(_) if is_member => continue,
                Some(ElfKind::Shared) if state.indirect => UnitKind::Indirect,
                Some(ElfKind::Shared) => UnitKind::Shared,
                Some(ElfKind::Executable | ElfKind::Other) => {
                    misfits.push(module);
                    continue;
                }
            };
            let may_wait = !state.whole_archive && matches!(kind, UnitKind::Object | UnitKind::Lto);
            units.push(Unit {
                module,
                kind,
                record,
                symbols: claimed.map_or(record, |lto| &lto.symbols),
                archive: (may_wait && (is_member || state.lazy)).then_some(run_start),
            });
        }
    }
    (units, misfits)
}

/// The options that a module's intermediate code records, if GCC's plugin takes that.
pub(crate) fn gcc_options<'a>(link: &Link<'a>, module: Module) -> Option<&'a [Str]> {
    let code = link.inputs[module.input]
        .symbols
        .get(module.index)?
        .lto
        .as_deref()?;
    match &code.compiler {
        LtoCompiler::Gcc { options, .. } if claims(link, code) => Some(options),
        LtoCompiler::Gcc { .. } | LtoCompiler::Llvm { .. } => None,
    }
}

fn claims(link: &Link, code: &EmbeddedLto) -> bool {
    let is_lld = link.linker() == Linker::Lld;
    match code.compiler {
        LtoCompiler::Gcc { .. } => !is_lld && link.options.gcc_plugin.is_some(),
        LtoCompiler::Llvm { .. } if is_lld => link.options.fat_lto_objects,
        LtoCompiler::Llvm { .. } => {
            link.linker().searches_in_order() && link.options.llvm_plugin.is_some()
        }
    }
}
