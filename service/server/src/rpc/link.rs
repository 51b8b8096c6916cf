//! CheckLink.

use subtarget_proto::v1;
use subtarget_proto::v1::link_options::{self, Output, Unresolved};
use subtarget_readers::{Kind, Kinds};
use subtarget_rules::check::link::{
    Assignment, Effect, Extraction, InputState, Link, LinkInput, Linker, Options, OutputKind,
    Plugin, Symbolic, Unfollowed, Version, VersionNode,
};
use subtarget_rules::summary::{AssumptionsByInput, ElfKind, FileSummary, Module};
use subtarget_rules::{abi, text};

use super::{assumptions, assumptions_if, code_if_read, functions_if_ir, policy};
use crate::engine::{Context, Names, Question};
use crate::failure::Failure;

impl Question for v1::CheckLinkRequest {
    const NESTED_LIST: Option<u32> = Some(2);

    fn reads(&self) -> Kinds {
        symbol_kinds(self)
            .with(Kind::Functions)
            .with(Kind::Code)
            .with(Kind::Assumptions)
    }

    fn wants(&self, file: &FileSummary) -> Kinds {
        // Without a baseline, only a library's start-up code is read.
        let is_library = |module: Module| module.elf().is_some_and(|it| it.kind == ElfKind::Shared);
        let baseline = policy::any_baseline(&self.baseline, &self.baselines);
        let code = match !baseline.is_empty() || file.modules_at(0).any(is_library) {
            true => code_if_read(file, baseline),
            false => Kinds::NONE,
        };
        let assumptions = assumptions_if(AssumptionsByInput::matter_to_link(file));
        functions_if_ir(file)
            .union(symbol_kinds(self))
            .union(code)
            .union(assumptions)
    }

    fn takes_unsupported(&self) -> bool {
        self.linker() != v1::Linker::Unspecified
    }

    fn decide(&self, context: &Context) -> Result<Self::Response, Failure> {
        let files = context.files;
        let inputs = self.inputs.iter().enumerate().map(|(at, input)| LinkInput {
            summary: files.summary(at),
            symbols: files.get(at),
            references: files.get(at),
            functions: files.get(at),
            state: state(input),
        });
        let no_options = v1::LinkOptions::default();
        let sent = self.options.as_ref().unwrap_or(&no_options);
        let assignments: Vec<_> = sent.assignments.iter().map(assignment).collect();
        let versions: Vec<_> = sent.versions.iter().map(version_node).collect();
        let unfollowed = self.unfollowed.iter().map(unfollowed);
        let link = Link {
            toolchain: context.toolchain,
            linker: linker(self.linker)?,
            linker_version: linker_version(&self.linker_version)?,
            inputs: &Vec::from_iter(inputs),
            unreadable: &Vec::from_iter(files.unsupported()),
            undefined: &self.undefined,
            baseline: "",
            compiler: self.compiler.as_ref().map(|compiler| abi::Query {
                triple: &compiler.triple,
                command: &compiler.command,
                expansion: &compiler.expansion,
                ..abi::Query::default()
            }),
            assumptions: AssumptionsByInput(&assumptions(files)),
            emulation: &self.emulation,
            no_dependent_libraries: self.no_dependent_libraries,
            options: options(sent, &assignments, &versions)?,
            unfollowed: &unfollowed.collect::<Result<Vec<_>, _>>()?,
        };
        let baseline = policy::baseline(&self.baseline, &self.baselines, |it| it.for_link(&link))?;
        let link = Link { baseline, ..link };
        let verdict = link.check(files)?;
        let (diagnostics, ok) = policy::ruled(context, &self.rulings, verdict.diagnostics)?;
        Ok(Self::Response {
            ok,
            diagnostics,
            cache: None,
            links: verdict.links,
            extracted: verdict.extracted.iter().map(extraction_message).collect(),
            arch: verdict.arch,
            elf_flags: verdict.elf_flags,
            unchecked: verdict.unchecked.into_iter().map(Into::into).collect(),
            unjudged: verdict.unjudged,
        })
    }

    fn verdict(response: &Self::Response) -> &[v1::Diagnostic] {
        &response.diagnostics
    }

    fn fill_names(response: &mut Self::Response, names: &mut Names) {
        names.fill_diagnostics(&mut response.diagnostics);
        for entry in &mut response.extracted {
            names.fill(&mut entry.member);
            names.fill(&mut entry.needed_by);
        }
    }
}

/// Relocations matter only where a linker is named.
fn symbol_kinds(request: &v1::CheckLinkRequest) -> Kinds {
    match request.linker() {
        v1::Linker::Unspecified => Kinds::of(&[Kind::LinkSymbols]),
        _ => Kinds::of(&[Kind::LinkSymbols, Kind::References]),
    }
}

/// A value from a later release must not pass for the default.
fn known<E: TryFrom<i32>>(field: &str, number: i32) -> Result<E, Failure> {
    E::try_from(number)
        .map_err(|_| Failure::invalid(text![field, " has the unknown value ", number]))
}

pub(super) fn linker(number: i32) -> Result<Option<Linker>, Failure> {
    Ok(match known("linker", number)? {
        v1::Linker::Unspecified => None,
        v1::Linker::Gnu => Some(Linker::Gnu),
        v1::Linker::Gold => Some(Linker::Gold),
        v1::Linker::Lld => Some(Linker::Lld),
        v1::Linker::Mold => Some(Linker::Mold),
    })
}

pub(super) fn linker_version(text: &str) -> Result<Option<Version>, Failure> {
    let mut numbers = text
        .trim_ascii()
        .split(|c: char| !c.is_ascii_digit())
        .map(str::parse);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(major)), minor) => Ok(Some((major, minor.and_then(Result::ok).unwrap_or(0)))),
        _ if text.is_empty() => Ok(None),
        _ => Err(Failure::invalid(
            "linker_version must begin with a number, as 2.40 does",
        )),
    }
}

fn state(input: &v1::LinkInput) -> InputState<'_> {
    InputState {
        whole_archive: input.whole_archive,
        lazy: input.lazy,
        dispatched: input.dispatched,
        dispatched_members: &input.dispatched_members,
        group: input.group,
        as_needed: input.as_needed,
        runtime: input.runtime,
        static_only: input.static_only,
        indirect: input.indirect,
        needed: &input.needed,
        needed_missing: input.needed_missing,
        skipped: input.skipped,
        thin_archive: input.thin_archive,
        unindexed: input.unindexed,
        unexported: input.unexported,
    }
}

fn options<'a>(
    sent: &'a v1::LinkOptions,
    assignments: &'a [Assignment],
    versions: &'a [VersionNode],
) -> Result<Options<'a>, Failure> {
    let reports = |field, number| {
        known(field, number).map(|unresolved| match unresolved {
            Unresolved::Unspecified => None,
            Unresolved::Report => Some(true),
            Unresolved::Ignore => Some(false),
        })
    };
    let plugin = |sent: v1::Plugin| Plugin {
        release: Some(sent.release).filter(|&release| release > 0),
    };
    Ok(Options {
        output: match known("output", sent.output)? {
            Output::Unspecified => OutputKind::Executable,
            Output::Pie => OutputKind::Pie,
            Output::Shared => OutputKind::Shared,
            Output::Relocatable => OutputKind::Relocatable,
        },
        entry: &sent.entry,
        require_defined: &sent.require_defined,
        undefined_globs: &sent.undefined_globs,
        wrap: &sent.wrap,
        assignments,
        output_format: &sent.output_format,
        replaces_default_script: sent.replaces_default_script,
        script_discards: sent.script_discards,
        gc_sections: sent.gc_sections,
        reports_in_objects: reports("unresolved_in_objects", sent.unresolved_in_objects)?,
        reports_in_libraries: reports("unresolved_in_libraries", sent.unresolved_in_libraries)?,
        warn_unresolved: sent.warn_unresolved,
        ignore_unresolved: &sent.ignore_unresolved,
        allow_multiple_definition: sent.allow_multiple_definition,
        fatal_warnings: sent.fatal_warnings,
        noinhibit_exec: sent.noinhibit_exec,
        no_warn_mismatch: sent.no_warn_mismatch,
        export_dynamic: sent.export_dynamic,
        selects_exports: sent.selects_exports,
        symbolic: match known("symbolic", sent.symbolic)? {
            link_options::Symbolic::Unspecified => Symbolic::None,
            link_options::Symbolic::Functions => Symbolic::Functions,
            link_options::Symbolic::All => Symbolic::All,
        },
        versions,
        reports_in_versions: reports("unresolved_in_versions", sent.unresolved_in_versions)?,
        copy_dt_needed_entries: sent.copy_dt_needed_entries,
        fortran_common: sent.fortran_common,
        z_keywords: &sent.z_keywords,
        gcc_plugin: sent.gcc_plugin.map(plugin),
        llvm_plugin: sent.llvm_plugin.map(plugin),
        fat_lto_objects: sent.fat_lto_objects,
        thinlto_index_only: sent.thinlto_index_only,
    })
}

fn assignment(sent: &v1::Assignment) -> Assignment<'_> {
    Assignment {
        symbol: &sent.symbol,
        provide: sent.provide,
        references: &sent.references,
        position: sent.position as usize,
    }
}

fn version_node(sent: &v1::VersionNode) -> VersionNode<'_> {
    VersionNode {
        name: &sent.name,
        globals: &sent.globals,
        locals: &sent.locals,
        has_demangled: sent.has_demangled,
    }
}

fn unfollowed(sent: &v1::Unfollowed) -> Result<Unfollowed<'_>, Failure> {
    use v1::unfollowed::Effect as Sent;
    let effect = match known("effect", sent.effect)? {
        Sent::Unspecified => return Err(Failure::invalid("an entry of unfollowed has no effect")),
        Sent::Files => Effect::Files,
        Sent::LtoTarget => Effect::LtoTarget,
        Sent::LtoMode => Effect::LtoMode,
        Sent::RequiresProperty => Effect::RequiresProperty,
        Sent::Sources => Effect::Sources,
        Sent::Absent => Effect::Absent,
        Sent::Unread => Effect::Unread,
        Sent::Unjudged => Effect::Unjudged,
        Sent::Rejected => Effect::Rejected,
        Sent::UnmatchedPattern => Effect::UnmatchedPattern,
        Sent::Layout => Effect::Layout,
    };
    Ok(Unfollowed {
        effect,
        spelling: &sent.spelling,
    })
}

fn extraction_message(extraction: &Extraction) -> v1::Extraction {
    v1::Extraction {
        member: text![extraction.member].into_template(),
        symbol: extraction.symbol.to_owned(),
        needed_by: text![extraction.needed_by].into_template(),
    }
}
