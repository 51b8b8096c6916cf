//! A link command: a linker's arguments, with or without its name, or a compiler driver's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use subtarget_proto::v1::link_options::Output;
use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{self, Plugin};
use subtarget_rules::Toolchain;

use crate::driver::{self, Invocation};
use crate::error::{Error, ErrorKind, Result};
use crate::files::Files;
use crate::link::Link;
use crate::link_line::{self, Item};
use crate::linker::{Flavor, Linker};
use crate::program::{Program, major};
use crate::stand_ins::StandIns;
use crate::wrappers::{self, Unwrapped};
use crate::{outputs, resolver, response_file};

const DEFAULT_ENTRY: &str = "_start";

pub struct Command<'a> {
    unwrapped: Unwrapped<'a>,
    program: Option<Program>,
}

pub struct Settings<'a> {
    /// The linker to judge for, in place of the command's own.
    pub linker: Option<&'a Linker>,
    /// The command is about to run, so every pipe is left for it to read.
    pub will_run: bool,
    pub stand_ins: &'a dyn StandIns,
}

impl<'a> Command<'a> {
    /// `is_driver` takes the first word after any wrapper for a compiler driver, whatever its name.
    pub fn new(words: &'a [OsString], is_driver: bool) -> Self {
        let unwrapped = wrappers::unwrap(words);
        let program = match unwrapped.words.first() {
            Some(_) if is_driver => Some(Program::Driver),
            Some(first) => {
                Program::named(first).or(unwrapped.is_compiler.then_some(Program::Driver))
            }
            None => None,
        };
        // What a wrapper starts may be anything, as with `ccache -s` or `mold -run make`.
        let program = program.or(unwrapped.was_wrapped.then_some(Program::Tool));
        Self { unwrapped, program }
    }

    pub fn names_a_program(&self) -> bool {
        self.program.is_some()
    }

    /// The objects, archives and programs that the command has written, now that it has run.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let Unwrapped {
            words, environment, ..
        } = &self.unwrapped;
        let Some((program, arguments)) = words.split_first() else {
            return Vec::new();
        };
        let files = Files {
            environment,
            stand_ins: &|_: &std::path::Path| false,
            // What a pipe held has gone to the command.
            will_run: true,
        };
        let arguments = arguments.iter().cloned().map(OsString::into_vec).collect();
        let expanded = response_file::expand_for_link(arguments, &files).unwrap_or_default();
        outputs::of(program, &expanded.arguments, environment)
    }

    /// `None` where the command links nothing.
    pub fn resolve(&self, settings: &Settings<'_>) -> Result<Option<Link>> {
        let environment = &self.unwrapped.environment;
        let files = Files {
            environment,
            stand_ins: settings.stand_ins,
            will_run: settings.will_run,
        };
        let Some(mut invocation) = self.invocation(&files)? else {
            return Ok(None);
        };
        let own = match self.unwrapped.mold {
            Some(mold) => Linker::identify(mold, environment),
            None => invocation.linker.take(),
        };
        let linker = match settings.linker {
            Some(chosen) => Some(chosen.in_place_of(own)),
            None => own,
        };
        let flavor = linker.as_ref().map_or(Flavor::Lld, |linker| linker.flavor);

        let mut expanded =
            response_file::expand_for_link(std::mem::take(&mut invocation.arguments), &files)?;
        let is_added = |word: &[u8]| invocation.added.contains(word);
        let is_file = |name: &[u8]| files.exists(&environment.path(name));
        let line = link_line::parse(&expanded.arguments, flavor, &is_added, &is_file);
        let mut line = line.map_err(|error| Error::new(ErrorKind::Rejected, error))?;
        let is_input =
            |item: &Item<'_>| matches!(item, Item::File(_) | Item::Library(_) | Item::Script(..));
        if !line.items.iter().any(|(item, _)| is_input(item)) {
            return Ok(None);
        }
        // This only repeats the driver's own flags, which a baseline binds.
        line.unfollowed.retain(|it| {
            let word = it.spelling.strip_prefix('-').unwrap_or_default();
            !(word.starts_with("-plugin-opt=mcpu=") && is_added(word.as_bytes()))
        });
        let mut compiles_ir = false;
        line.items.retain_mut(|(item, mode)| {
            let Item::File(file) = item else { return true };
            match invocation.unbuilt.get(*file) {
                Some(Some(source)) => (*file, mode.runtime, compiles_ir) = (source, false, true),
                Some(None) => return false,
                None => {}
            }
            true
        });

        let mut link = resolver::resolve(&line, linker.as_ref(), &files)?;
        link.output = line.output.map(|name| environment.path(name));
        // A linker that is about to run will object by itself.
        let asked = linker.as_ref().filter(|_| !settings.will_run);
        if let Some(objection) =
            asked.and_then(|linker| linker.objection(&line.doubtful, &line.emulation, environment))
        {
            link.add_unfollowed(Effect::Rejected, objection);
        }
        expanded.unread.append(&mut invocation.unread);
        for pipe in &expanded.unread {
            link.has_unread_arguments = true;
            link.add_unfollowed(Effect::Unread, format_args!("@{}", pipe.display()));
        }
        if let Some(driver) = invocation.driver.as_ref().filter(|driver| driver.compiles) {
            for source in &driver.sources {
                link.add_unfollowed(Effect::Sources, source.display());
            }
            if driver.sources.is_empty() {
                link.add_unfollowed(Effect::Sources, "");
            }
        }
        link.driver = invocation.driver;
        // The driver compiles its IR before the link, so the linker need not read bitcode.
        if compiles_ir && flavor != Flavor::Lld {
            link.options().llvm_plugin.get_or_insert_default();
        }
        name_programs(&mut link, linker.as_ref());
        Ok(Some(link))
    }

    fn invocation(&self, files: &Files<'_>) -> Result<Option<Invocation>> {
        let bytes = |words: &[OsString]| words.iter().cloned().map(OsString::into_vec).collect();
        let (linker, arguments) = match (self.program, self.unwrapped.words) {
            (Some(Program::Driver), [driver, rest @ ..]) => {
                return driver::invocation(driver, bytes(rest), files);
            }
            (Some(Program::Linker), [linker, rest @ ..]) => {
                (Linker::identify(linker, files.environment), rest)
            }
            (Some(_), _) => return Ok(None),
            (None, words) => (None, words),
        };
        Ok(Some(Invocation {
            arguments: bytes(arguments),
            linker,
            ..Invocation::default()
        }))
    }
}

/// Puts the linker, and the releases of the compilers behind its plugins, into the request.
fn name_programs(link: &mut Link, linker: Option<&Linker>) {
    let driver = link.driver.as_ref();
    let gcc = driver.and_then(|driver| major(driver.gcc_version.as_ref()?));
    let clang = driver.and_then(|driver| major(driver.clang_version.as_ref()?));
    let options = link.options();
    // GCC's plugin only calls the driver back, so it is the driver's release that reads the objects.
    if let (Some(plugin), Some(release)) = (&mut options.gcc_plugin, gcc) {
        plugin.release = release;
    }
    if let Some(plugin @ Plugin { release: 0 }) = &mut options.llvm_plugin {
        plugin.release = clang.unwrap_or_default();
    }
    let plugin = options
        .llvm_plugin
        .map(|plugin| plugin.release)
        .filter(|&release| release > 0);
    if linker.is_none() && options.entry.is_empty() && options.output() != Output::Relocatable {
        options.entry = DEFAULT_ENTRY.to_owned();
    }
    let release = linker.and_then(Linker::llvm_release).or(plugin).or(clang);
    link.llvm_release = release.filter(|&major| Toolchain::of_major(major).is_some());
    if let Some(linker) = linker {
        link.request.linker_version = linker.version.clone();
        link.request.set_linker(linker.flavor.into());
    }
}

impl From<Flavor> for v1::Linker {
    fn from(flavor: Flavor) -> Self {
        match flavor {
            Flavor::Gnu => Self::Gnu,
            Flavor::Gold => Self::Gold,
            Flavor::Lld => Self::Lld,
            Flavor::Mold => Self::Mold,
        }
    }
}
