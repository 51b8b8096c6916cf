//! The options that go into the request as they are, and those that the check cannot follow.

use std::ffi::OsStr;
use std::path::Path;

use subtarget_proto::v1::link_options::{Output, Symbolic, Unresolved};
use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{LinkOptions, Plugin};

use crate::program::{major, version_in_name};

/// What clang passes to an LTO link when the user chose no processor.
const DEFAULT_CPUS: &str = "generic generic-rv32 generic-rv64 x86-64 i686 pentium4";

pub(super) fn apply(options: &mut LinkOptions, name: &str, value: &str) {
    let is_on = !name.starts_with("no-");
    match (name.strip_prefix("no-").unwrap_or(name), value) {
        ("shared" | "Bshareable", _) => options.set_output(Output::Shared),
        ("r" | "i" | "Ur" | "relocatable", _) => options.set_output(Output::Relocatable),
        ("pie" | "pic-executable", _) if is_on => options.set_output(Output::Pie),
        ("pie" | "pic-executable", _) if options.output() == Output::Pie => {
            options.set_output(Output::Unspecified);
        }
        ("e" | "entry" | "thumb-entry", _) => options.entry = value.to_owned(),
        ("require-defined", _) => options.require_defined.push(value.to_owned()),
        ("undefined-glob", _) => options.undefined_globs.push(value.to_owned()),
        ("wrap", _) => options.wrap.push(value.to_owned()),
        ("ignore-unresolved-symbol", _) => options.ignore_unresolved.push(value.to_owned()),
        ("gc-sections", _) => options.gc_sections = is_on,
        ("undefined", _) if !is_on => options.set_unresolved_in_objects(Unresolved::Report),
        ("z", "defs") => options.set_unresolved_in_objects(Unresolved::Report),
        ("z", "undefs" | "nodefs") => options.set_unresolved_in_objects(Unresolved::Ignore),
        ("allow-shlib-undefined", _) => options.set_unresolved_in_libraries(ignored_if(is_on)),
        ("unresolved-symbols", _) => {
            let ignores = |place| ignored_if(value == "ignore-all" || value == place);
            options.set_unresolved_in_objects(ignores("ignore-in-object-files"));
            options.set_unresolved_in_libraries(ignores("ignore-in-shared-libs"));
        }
        ("warn-unresolved-symbols", _) => options.warn_unresolved = true,
        ("error-unresolved-symbols", _) => options.warn_unresolved = false,
        ("allow-multiple-definition", _) | ("z", "muldefs") => {
            options.allow_multiple_definition = is_on;
        }
        ("z", _) => options.z_keywords.push(value.to_owned()),
        ("fatal-warnings", _) => options.fatal_warnings = is_on,
        ("noinhibit-exec", _) => options.noinhibit_exec = true,
        ("warn-mismatch", _) => options.no_warn_mismatch = !is_on,
        ("E" | "export-dynamic", _) => options.export_dynamic = is_on,
        ("undefined-version", _) => options.set_unresolved_in_versions(ignored_if(is_on)),
        ("Bsymbolic", _) => options.set_symbolic(Symbolic::All),
        ("Bsymbolic-functions", _) => options.set_symbolic(Symbolic::Functions),
        ("Bno-symbolic", _) => options.set_symbolic(Symbolic::Unspecified),
        ("copy-dt-needed-entries" | "add-needed", _) => options.copy_dt_needed_entries |= is_on,
        ("fortran-common", _) => options.fortran_common = is_on,
        ("fat-lto-objects", _) => options.fat_lto_objects = is_on,
        ("thinlto-index-only", _) => options.thinlto_index_only = true,
        ("plugin-opt", _) => options.thinlto_index_only |= value.starts_with("thinlto-index-only"),
        ("plugin", _) => load_plugin(options, Path::new(value)),
        _ => {
            let families = ["Bsymbolic", "dynamic-list", "export-dynamic-symbol"];
            options.selects_exports |= families.iter().any(|family| name.starts_with(family));
        }
    }
}

fn ignored_if(is_ignored: bool) -> Unresolved {
    if is_ignored {
        Unresolved::Ignore
    } else {
        Unresolved::Report
    }
}

/// Compilers install their plugins in folders that name the release.
fn load_plugin(options: &mut LinkOptions, path: &Path) {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let of = |version: Option<&str>| {
        Some(Plugin {
            release: version.and_then(major).unwrap_or_default(),
        })
    };
    if name.contains("lto_plugin") {
        options.gcc_plugin = of(real
            .parent()
            .and_then(Path::file_name)
            .and_then(OsStr::to_str));
    } else if name.contains("LLVMgold") {
        options.llvm_plugin = of(version_in_name(&real));
    }
}

/// What an option does to the link, where that can change the verdict and is not followed.
pub(super) fn unfollowed(name: &str, value: &str) -> Option<Effect> {
    let (key, setting) = value.split_once('=').unwrap_or((value, ""));
    let is_default = |cpu| DEFAULT_CPUS.split(' ').any(|default| default == cpu);
    Some(match (name, key.trim_start_matches('-')) {
        ("plugin-opt" | "mllvm", "mcpu") if is_default(setting) => return None,
        ("plugin-opt" | "mllvm", "mcpu" | "mattr" | "target-abi") => Effect::LtoTarget,
        ("z", "bti-report" | "cet-report" | "gcs-report" | "pauth-report") => return None,
        ("z", report) if report.contains("-report") && setting == "error" => {
            Effect::RequiresProperty
        }
        ("lto", "full" | "thin") => Effect::LtoMode,
        ("remap-inputs" | "remap-inputs-file" | "chroot" | "c" | "mri-script", _)
        | ("C" | "directory", _)
        | ("rsp-quoting", "windows") => Effect::Files,
        ("Ttext" | "Tdata" | "Tbss" | "Ttext-segment" | "section-start" | "image-base", _)
        | ("orphan-handling", "error") => Effect::Layout,
        ("just-symbols" | "in-implib", _) => Effect::Unread,
        _ => return None,
    })
}
