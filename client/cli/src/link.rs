//! From a link command, as a build system writes it, to the files and symbols of `CheckLink`.

mod driver;
mod program;
mod resolve;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

use crate::failure::{Failure, Result};
use crate::files::expand_response_files;
use crate::parse::elf_header::Target;
use crate::parse::link_line::{self, Effect, Item, Unmodelled};
use program::Program;
pub(crate) use resolve::{Link, LinkFile};

pub(crate) const OPTION_UNMODELLED: &str = "option-unmodelled";

/// The arguments after `--`.
pub(crate) struct Command<'a> {
    /// Without a wrapper such as ccache.
    words: &'a [OsString],
    program: Option<Program>,
}

/// What the linker is given, once any driver has had its say.
#[derive(Default)]
struct Invocation {
    arguments: Vec<Vec<u8>>,
    linker: search::Linker,
    unbuilt: Unbuilt,
    /// The LLVM release of the linker, or else of the driver.
    release: Option<u32>,
}

/// The files that a command would first compile, which do not exist yet, each with the bitcode or
/// IR text that can stand in for it.
type Unbuilt = HashMap<Vec<u8>, Option<Vec<u8>>>;

impl<'a> Command<'a> {
    pub(crate) fn new(words: &'a [OsString], is_driver: bool) -> Self {
        let words = match words {
            [wrapper, rest @ ..] if Program::named(wrapper) == Some(Program::Wrapper) => rest,
            _ => words,
        };
        let program = words.first().and_then(|first| {
            if is_driver {
                Some(Program::Driver)
            } else {
                Program::named(first)
            }
        });
        Self { words, program }
    }

    pub(crate) fn names_a_program(&self) -> bool {
        self.program.is_some()
    }

    /// The link, and warnings about what the check leaves out of it.
    pub(crate) fn resolve(&self) -> Result<(Link, Vec<Diagnostic>)> {
        let bytes = |words: &[OsString]| words.iter().cloned().map(OsString::into_vec).collect();
        let invocation = match (self.program, self.words) {
            (Some(Program::Driver), [driver, rest @ ..]) => {
                driver::invocation(driver, bytes(rest))?
            }
            (Some(Program::Linker), [linker, rest @ ..]) => Invocation {
                arguments: bytes(rest),
                linker: search::Linker::named(linker),
                unbuilt: Unbuilt::new(),
                release: program::llvm_release(linker),
            },
            _ => Invocation {
                arguments: bytes(self.words),
                ..Invocation::default()
            },
        };

        let arguments = expand_response_files(invocation.arguments)?;
        let mut line = link_line::parse(&arguments).map_err(Failure::usage)?;
        let given = line.items.len();
        line.items.retain_mut(|(item, _)| {
            let Item::File(file) = item else { return true };
            match invocation.unbuilt.get(*file) {
                Some(Some(source)) => *file = source,
                Some(None) => return false,
                None => {}
            }
            true
        });

        let mut link = resolve::resolve(&line, invocation.linker)?;
        link.toolchain = invocation
            .release
            .map(|release| format!("llvm-{release}"))
            .filter(|name| {
                subtarget_server::toolchains()
                    .iter()
                    .any(|known| known == name)
            });
        if link.files.iter().all(|file| file.elf.is_some()) {
            line.forget_lto_options();
        }
        let mut warnings = unmodelled_options(&line.unmodelled);
        if line.items.len() < given {
            warnings.push(warning(
                "the command also compiles source files, whose code is not checked".to_owned(),
                "compile them with -c first, and check the link of their objects",
            ));
        }
        Ok((link, warnings))
    }
}

impl Link {
    /// Compares `-m` with the first ELF input. `CheckLink` compares the inputs with each other.
    pub(crate) fn emulation_mismatch(&self) -> Option<Diagnostic> {
        let emulation = self.emulation.as_deref()?;
        let wanted = Target::of_emulation(emulation)?;
        let mut files = self.files.iter();
        let (name, found) = files.find_map(|file| Some((&file.input.name, file.elf?.target)))?;
        (found != wanted).then(|| Diagnostic {
            severity: Severity::Error.into(),
            code: "target-mismatch".to_owned(),
            message: format!("{name} is for {found}, but -m {emulation} links for {wanted}"),
            help: "compile and link with the same --target".to_owned(),
            modules: vec![name.clone()],
            notes: Vec::new(),
        })
    }
}

/// One warning for each effect, since a line may have hundreds of `--wrap`.
fn unmodelled_options(options: &[Unmodelled]) -> Vec<Diagnostic> {
    let mut by_effect: BTreeMap<Effect, Vec<&str>> = BTreeMap::new();
    for option in options {
        by_effect
            .entry(option.effect)
            .or_default()
            .push(&option.spelling);
    }
    let help =
        "the verdict is for the link without this option; --allow option-unmodelled accepts that";
    let by_effect = by_effect
        .into_iter()
        .map(|(effect, all)| (effect.phrase(), all));
    let warnings = by_effect.map(|(effect, spellings)| Diagnostic {
        notes: spellings[1..]
            .iter()
            .map(|other| format!("so does {other}"))
            .collect(),
        ..warning(
            format!("{} {effect}, which the check does not follow", spellings[0]),
            help,
        )
    });
    warnings.collect()
}

fn warning(message: String, help: &str) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning.into(),
        code: OPTION_UNMODELLED.to_owned(),
        message,
        help: help.to_owned(),
        ..Diagnostic::default()
    }
}
