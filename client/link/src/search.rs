//! Finds libraries and scripts where a linker would.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result};
use crate::link_line::LinkLine;
use crate::nesting::as_path;
use crate::program::base_name;
use crate::script;

/// GNU ld has library folders of its own, which compiler drivers rely on. ld.lld has none.
#[derive(Default)]
pub(crate) enum Linker {
    #[default]
    WithoutFolders,
    Gnu(OsString),
    /// The GNU ld that this driver runs.
    GnuBehind(OsString),
}

impl Linker {
    pub(crate) fn named(program: &OsStr) -> Self {
        match base_name(program) {
            "ld" | "ld.bfd" => Self::Gnu(program.to_owned()),
            _ => Self::WithoutFolders,
        }
    }

    /// The script that the linker uses where it is given none.
    fn own_script(self, emulation: Option<&[u8]>) -> Option<Vec<u8>> {
        let program = match self {
            Self::WithoutFolders => return None,
            Self::Gnu(program) => program,
            Self::GnuBehind(driver) => {
                let output = Command::new(driver)
                    .arg("-print-prog-name=ld")
                    .output()
                    .ok()?;
                OsStr::from_bytes(output.stdout.trim_ascii()).to_owned()
            }
        };
        let emulation = emulation
            .into_iter()
            .flat_map(|name| [OsStr::new("-m"), OsStr::from_bytes(name)]);
        let output = Command::new(program)
            .args(emulation)
            .arg("--verbose")
            .output()
            .ok()?;
        let lines = output.stdout.split_inclusive(|&byte| byte == b'\n');
        let is_text = |line: &&[u8]| !line.starts_with(b"=====");
        Some(
            lines
                .skip_while(is_text)
                .skip(1)
                .take_while(is_text)
                .flatten()
                .copied()
                .collect(),
        )
    }
}

pub(crate) struct Search<'a> {
    line: &'a LinkLine<'a>,
    folders: Vec<PathBuf>,
    /// The linker is asked for its folders only once a search has failed without them.
    linker: Linker,
}

impl<'a> Search<'a> {
    pub(crate) fn new(line: &'a LinkLine<'a>, linker: Linker) -> Self {
        let linker = if line.has_script() {
            Linker::WithoutFolders
        } else {
            linker
        };
        let mut search = Self {
            line,
            folders: Vec::new(),
            linker,
        };
        search.folders = line
            .folders
            .iter()
            .map(|folder| search.rooted(folder))
            .collect();
        search
    }

    pub(crate) fn add_script_folder(&mut self, folder: &[u8]) {
        let folder = self.rooted(folder);
        if !self.line.nostdlib && !self.folders.contains(&folder) {
            self.folders.push(folder);
        }
    }

    /// The file that `-lNAME` means.
    pub(crate) fn library(&mut self, name: &[u8], static_only: bool) -> Result<PathBuf> {
        let with_suffix = |suffix: &[u8]| [b"lib", name, suffix].concat();
        let files = match name {
            [b':', file @ ..] => vec![file.to_vec()],
            _ if static_only => vec![with_suffix(b".a")],
            _ => vec![with_suffix(b".so"), with_suffix(b".a")],
        };
        self.in_folders(&files).ok_or_else(|| {
            let files: Vec<_> = files
                .iter()
                .map(|file| String::from_utf8_lossy(file))
                .collect();
            self.not_found(&format!(
                "-l{} ({})",
                as_path(name).display(),
                files.join(" or ")
            ))
        })
    }

    /// The file that `-T` or `INCLUDE` means.
    pub(crate) fn script(&mut self, name: &[u8]) -> Result<PathBuf> {
        let path = as_path(name);
        if path.exists() {
            return Ok(path.to_owned());
        }
        self.in_folders(&[name.to_vec()])
            .ok_or_else(|| self.not_found(&path.display().to_string()))
    }

    /// The file that a name in the `INPUT` or `GROUP` of `script` means.
    pub(crate) fn script_input(
        &mut self,
        name: &[u8],
        script: &Path,
        static_only: bool,
    ) -> Result<PathBuf> {
        match name {
            [b'-', b'l', library @ ..] => self.library(library, static_only),
            [b'/', ..] if self.is_in_sysroot(script) => Ok(self.under_sysroot(name)),
            _ if name.starts_with(b"/") || sysroot_relative(name).is_some() => {
                Ok(self.rooted(name))
            }
            _ => match script.with_file_name("").join(as_path(name)) {
                beside if beside.exists() => Ok(beside),
                _ => self.script(name),
            },
        }
    }

    fn in_folders(&mut self, files: &[Vec<u8>]) -> Option<PathBuf> {
        let candidates = self
            .folders
            .iter()
            .flat_map(|folder| files.iter().map(|file| folder.join(as_path(file))));
        if let Some(found) = candidates.into_iter().find(|path| path.exists()) {
            return Some(found);
        }
        let own_script = std::mem::take(&mut self.linker).own_script(self.line.emulation)?;
        for command in script::parse(&own_script).ok()? {
            if let script::Command::SearchDir(folder) = command {
                self.add_script_folder(folder);
            }
        }
        self.in_folders(files)
    }

    fn not_found(&self, what: &str) -> Error {
        let error = Error::new(format_args!("cannot find {what}"));
        if self.folders.is_empty() {
            return error.note("no folder was searched; name one with -L");
        }
        self.folders.iter().fold(error, |error, folder| {
            error.note(format_args!("searched {}", folder.display()))
        })
    }

    fn rooted(&self, path: &[u8]) -> PathBuf {
        sysroot_relative(path)
            .map_or_else(|| as_path(path).to_owned(), |rest| self.under_sysroot(rest))
    }

    fn under_sysroot(&self, path: &[u8]) -> PathBuf {
        match self.line.sysroot {
            [] => as_path(path).to_owned(),
            sysroot => as_path(sysroot).join(as_path(path.strip_prefix(b"/").unwrap_or(path))),
        }
    }

    fn is_in_sysroot(&self, script: &Path) -> bool {
        let Ok(sysroot) = as_path(self.line.sysroot).canonicalize() else {
            return false;
        };
        script
            .ancestors()
            .any(|folder| folder.canonicalize().is_ok_and(|folder| folder == sysroot))
    }
}

fn sysroot_relative(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(b"=")
        .or_else(|| path.strip_prefix(b"$SYSROOT"))
}
