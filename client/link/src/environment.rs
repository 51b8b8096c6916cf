//! The variables and the folder that the command runs with, once `env` has had its say.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// What `execvp` searches where `PATH` is unset.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// By default, the environment of this process.
#[derive(Clone, Default)]
pub struct Environment {
    pub(crate) is_cleared: bool,
    /// Variables that are set or unset. The last entry for a name counts.
    pub(crate) changes: Vec<(OsString, Option<OsString>)>,
    /// Empty for the working folder of this process.
    pub(crate) folder: PathBuf,
}

impl Environment {
    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        match self.changes.iter().rfind(|(changed, _)| changed == name) {
            Some((_, value)) => value.clone(),
            None if self.is_cleared => None,
            None => env::var_os(name),
        }
    }

    /// The path by which this process reaches a file that the command names.
    pub(crate) fn path(&self, name: &[u8]) -> PathBuf {
        self.folder.join(OsStr::from_bytes(name))
    }

    /// Where `execvp` would find a program.
    pub(crate) fn find_program(&self, name: &OsStr) -> Option<PathBuf> {
        if name.as_bytes().contains(&b'/') {
            return Some(self.folder.join(name)).filter(|path| is_executable(path));
        }
        let folders = self.variable("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
        self.find_in(&folders, name)
    }

    /// Finds a program in `folders`, which colons separate.
    pub(crate) fn find_in(&self, folders: &OsStr, name: &OsStr) -> Option<PathBuf> {
        let mut paths = env::split_paths(folders).map(|folder| self.folder.join(folder).join(name));
        paths.find(|path| is_executable(path))
    }

    /// A command that asks one of the toolchain's programs a question. It answers in English, and
    /// cannot take what is on standard input.
    pub fn ask(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if self.is_cleared {
            command.env_clear();
        }
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if !self.folder.as_os_str().is_empty() {
            command.current_dir(&self.folder);
        }
        command.env("LC_ALL", "C").stdin(Stdio::null());
        command
    }
}

fn is_executable(path: &Path) -> bool {
    let metadata = path.metadata();
    metadata.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
