//! Finds libraries and scripts where a linker would.

use std::path::{Path, PathBuf};

use subtarget_readers::decode_text;
use subtarget_rules::arch::Machine;

use crate::error::{Error, ErrorKind, Result};
use crate::files::{self, Files, Kind, machine_of};
use crate::link_line::LinkLine;
use crate::linker::{Flavor, Linker};
use crate::nesting::as_path;
use crate::script::{self, Command, Place};

pub(crate) enum Found {
    File(PathBuf),
    /// The search passed over this file, which is for another machine, and found no other.
    Skipped(PathBuf),
}

pub(crate) struct Search<'a> {
    line: &'a LinkLine<'a>,
    files: &'a Files<'a>,
    flavor: Flavor,
    /// Those of `-L`, and then those of scripts and the linker's own.
    folders: Vec<PathBuf>,
    /// The linker is asked for its own folders only once a search has failed without them.
    unasked: Option<&'a Linker>,
    /// What the link is for, once that is known.
    pub(crate) machine: Option<Machine<'static>>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        line: &'a LinkLine<'a>,
        files: &'a Files<'a>,
        linker: Option<&'a Linker>,
    ) -> Self {
        let mut search = Self {
            line,
            files,
            flavor: linker.map_or(Flavor::Lld, |linker| linker.flavor),
            folders: Vec::new(),
            unasked: linker.filter(|_| !line.nostdlib),
            machine: None,
        };
        search.folders = (line.folders.iter())
            .map(|folder| search.rooted(folder))
            .collect();
        search
    }

    /// GNU ld's own folders are part of its own script, and go with it.
    pub(crate) fn forget_own_folders(&mut self) {
        self.unasked = None;
    }

    pub(crate) fn add_script_folder(&mut self, folder: &[u8]) {
        let folder = self.rooted(folder);
        if !self.line.nostdlib && !self.folders.contains(&folder) {
            self.folders.push(folder);
        }
    }

    /// The folders of `-L`, and all the others.
    pub(crate) fn all_folders(&mut self) -> (&[PathBuf], &[PathBuf]) {
        if let Some(linker) = self.unasked.take() {
            for folder in linker.own_folders(&self.line.emulation, self.files.environment) {
                self.add_script_folder(&folder);
            }
        }
        self.folders.split_at(self.line.folders.len())
    }

    /// The file that `-lNAME` means.
    pub(crate) fn library(&mut self, name: &[u8], static_only: bool) -> Result<Found> {
        let with_suffix = |suffix: &[u8]| [b"lib", name, suffix].concat();
        let names = match name {
            [b':', file @ ..] => vec![file.to_vec()],
            _ if static_only => vec![with_suffix(b".a")],
            _ => vec![with_suffix(b".so"), with_suffix(b".a")],
        };
        self.find(&[], &names).ok_or_else(|| {
            let names = Vec::from_iter(names.iter().map(|name| String::from_utf8_lossy(name)));
            self.not_found(&format!(
                "-l{} ({})",
                as_path(name).display(),
                names.join(" or ")
            ))
        })
    }

    /// The file that `-T` or `INCLUDE` means. GNU ld reads it at once, and so knows only the first
    /// `folders_before` of the folders of `-L`.
    pub(crate) fn script(&self, name: &[u8], folders_before: usize) -> Result<PathBuf> {
        let unknown = match self.flavor {
            Flavor::Gnu => folders_before..self.line.folders.len(),
            _ => 0..0,
        };
        let folders = self
            .folders
            .iter()
            .enumerate()
            .filter(|(at, _)| !unknown.contains(at));
        let searched = folders.map(|(_, folder)| folder.join(as_path(name)));
        let mut paths = [self.rooted(name)].into_iter().chain(searched);
        let found = paths.find(|path| self.files.exists(path));
        found.ok_or_else(|| self.not_found(&as_path(name).display().to_string()))
    }

    /// The file that a name in `script` means. `looks_beside` puts the script's folder first.
    pub(crate) fn script_input(
        &mut self,
        name: &[u8],
        script: &Path,
        looks_beside: bool,
        static_only: bool,
    ) -> Result<Found> {
        match name {
            [b'-', b'l', library @ ..] => self.library(library, static_only),
            [b'/', ..] if self.is_in_sysroot(script) => Ok(Found::File(self.under_sysroot(name))),
            _ if name.starts_with(b"/") || sysroot_relative(name).is_some() => {
                Ok(Found::File(self.rooted(name)))
            }
            _ => {
                let first = [
                    script.with_file_name(""),
                    self.files.environment.folder.clone(),
                ];
                let found = self.find(&first[usize::from(!looks_beside)..], &[name.to_vec()]);
                found.ok_or_else(|| self.not_found(&as_path(name).display().to_string()))
            }
        }
    }

    fn find(&mut self, first: &[PathBuf], names: &[Vec<u8>]) -> Option<Found> {
        let mut skipped = None;
        for folder in first.iter().chain(&self.folders) {
            let paths = names.iter().map(|name| folder.join(as_path(name)));
            for path in paths.filter(|path| self.files.exists(path)) {
                if self.flavor == Flavor::Lld || self.suits(&path) {
                    return Some(Found::File(path));
                }
                skipped.get_or_insert(path);
                // Gold goes on with the next folder, and the others with the archive in this one.
                if self.flavor == Flavor::Gold {
                    break;
                }
            }
        }
        if self.unasked.is_some() {
            self.all_folders();
            return self.find(first, names);
        }
        skipped.map(Found::Skipped)
    }

    /// Whether a file may be for the link's machine.
    pub(crate) fn suits(&self, path: &Path) -> bool {
        let machine = match self.files.kind(path) {
            Ok(Kind::Archive) => files::first_member_header(path).map(machine_of),
            Ok(Kind::Script) => script_machine(path),
            kind => kind.ok().and_then(Kind::elf_header).map(machine_of),
        };
        machine
            .zip(self.machine)
            .is_none_or(|(found, wanted)| found == wanted)
    }

    fn not_found(&self, what: &str) -> Error {
        let error = Error::new(ErrorKind::Absent, format_args!("cannot find {what}")).about(what);
        if self.folders.is_empty() {
            return error.note("no folder was searched; name one with -L");
        }
        let searched = self
            .folders
            .iter()
            .map(|folder| format!("searched {}", folder.display()));
        searched.fold(error, Error::note)
    }

    fn rooted(&self, path: &[u8]) -> PathBuf {
        let plain = || self.files.environment.path(path);
        sysroot_relative(path).map_or_else(plain, |rest| self.under_sysroot(rest))
    }

    pub(crate) fn under_sysroot(&self, path: &[u8]) -> PathBuf {
        let environment = self.files.environment;
        match self.line.sysroot {
            [] => environment.path(path),
            sysroot => environment
                .path(sysroot)
                .join(as_path(path.strip_prefix(b"/").unwrap_or(path))),
        }
    }

    fn is_in_sysroot(&self, script: &Path) -> bool {
        let sysroot = Some(self.line.sysroot).filter(|sysroot| !sysroot.is_empty());
        let sysroot =
            sysroot.and_then(|name| self.files.environment.path(name).canonicalize().ok());
        let mut folders = script.ancestors().flat_map(Path::canonicalize);
        sysroot.is_some_and(|sysroot| folders.any(|folder| folder == sysroot))
    }
}

/// What a script that stands for a library, such as `libc.so`, says it is for.
fn script_machine(path: &Path) -> Option<Machine<'static>> {
    let bytes = files::map(path)?;
    let text = decode_text(&bytes);
    let commands = script::parse(&text, Place::Top).ok()?;
    commands.into_iter().find_map(|command| match command {
        Command::OutputFormat(formats) if formats.len() == 1 => {
            Machine::of_output_format(str::from_utf8(formats[0]).ok()?)
        }
        _ => None,
    })
}

fn sysroot_relative(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(b"=")
        .or_else(|| path.strip_prefix(b"$SYSROOT"))
}
