//! `subtarget.toml`. It comes with a checkout, so it can name no server, token or program.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use subtarget_proto::text;
use subtarget_server::Baselines;
use toml::Spanned;

use super::parsed::Code;
use crate::digest_list::normal;
use crate::failure::{Failure, InFile, Result};
use crate::file_pattern::{FilePattern, Picked, Place};

const NAME: &str = "subtarget.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct PolicyFile {
    /// Its name alone, since a reason is part of the cache key that nodes share.
    pub(super) name: String,
    /// Absolute, and so is `working_folder`.
    folder: PathBuf,
    working_folder: PathBuf,
    pub(super) keys: Keys,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Keys {
    baselines: BTreeMap<Spanned<Architecture>, Spanned<String>>,
    pub(super) dispatched: Vec<FilePattern>,
    pub(super) deny: Vec<Code>,
    pub(super) allow: Vec<Spanned<Exception>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, written [[allow]]")]
pub(super) struct Exception {
    pub(super) code: Code,
    /// `None` for every finding.
    pub(super) files: Option<Vec<FilePattern>>,
    pub(super) reason: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Architecture(String);

impl TryFrom<String> for Architecture {
    type Error = String;

    /// TOML gives every key after a table's heading to that table.
    fn try_from(key: String) -> Result<Self, String> {
        match key.as_str() {
            "deny" | "dispatched" => Err(format!("`{key}` must come before [baselines]")),
            _ => Ok(Self(key)),
        }
    }
}

/// What is wrong, and the bytes of the file at which it is.
type Flaw = (String, Range<usize>);

impl PolicyFile {
    /// The nearest one in the working folder or above it.
    pub(super) fn find() -> Option<PathBuf> {
        let here = std::env::current_dir().ok()?;
        let mut paths = here.ancestors().map(|folder| folder.join(NAME));
        paths.find(|path| path.symlink_metadata().is_ok())
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = File::open(path).and_then(|file| text::read(file, MAX_BYTES));
        let keys = Keys::parse(&String::from_utf8_lossy(&bytes.in_file(path)?));
        let working_folder = std::env::current_dir().in_file(Path::new("."))?;
        Ok(Self {
            name: path.file_name().unwrap_or_default().display().to_string(),
            folder: normal(&working_folder.join(path)).with_file_name(""),
            working_folder,
            keys: keys.map_err(|cause| Failure::in_file(path, cause))?,
        })
    }

    /// A pattern is held against a path as the command spells it, and as it is from this file's
    /// folder, since a build's steps run in many folders.
    pub(super) fn picked(&self, patterns: &[FilePattern], place: Place) -> Picked {
        if patterns.is_empty() {
            return Picked::default();
        }
        let in_project = |path: &Path| {
            let absolute = normal(&self.working_folder.join(path));
            absolute
                .strip_prefix(&self.folder)
                .unwrap_or(path)
                .to_owned()
        };
        let (file, archive) = (in_project(place.file), place.thin_archive.map(in_project));
        let from_here = Place {
            file: &file,
            thin_archive: archive.as_deref(),
        };
        Picked::by(patterns, place).or(Picked::by(patterns, from_here))
    }
}

impl Keys {
    /// An error names its line.
    fn parse(text: &str) -> Result<Self, String> {
        let parsed = toml::from_str::<Self>(text)
            .map_err(|error| (error.message().to_owned(), error.span().unwrap_or_default()));
        let checked = parsed.and_then(|keys| keys.check().map(|()| keys));
        checked.map_err(|(message, span)| {
            let newlines = text.bytes().take(span.start).filter(|&byte| byte == b'\n');
            format!("line {}: {}", newlines.count() + 1, message.trim_end())
        })
    }

    fn check(&self) -> Result<(), Flaw> {
        let mut baselines = Baselines::default();
        for (architecture, baseline) in &self.baselines {
            let added = baselines.add_known(&architecture.get_ref().0, baseline.get_ref());
            added.map_err(|refusal| (refusal.message.into_template(), architecture.span()))?;
        }
        let everywhere = self.allow.iter().filter(|it| it.get_ref().files.is_none());
        for exception in everywhere {
            let code = &exception.get_ref().code;
            if self.deny.contains(code) {
                let message = format!("`{}` is both allowed and denied; name its files", code.0);
                return Err((message, exception.span()));
            }
        }
        Ok(())
    }

    pub(super) fn baselines(&self) -> BTreeMap<String, String> {
        let pairs = self.baselines.iter();
        let pairs = pairs.map(|(key, value)| (key.get_ref().0.clone(), value.get_ref().clone()));
        pairs.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Keys;

    #[test]
    fn architectures_are_spelled_as_in_triples() {
        for (architecture, baseline) in [
            ("x86_64", "x86-64-v2"),
            ("x86-64", "haswell"),
            ("amd64", "x86-64"),
            ("i686", "pentium4"),
            ("arm64", "armv8.2-a+sve"),
            ("armv7", "cortex-a9"),
            ("riscv32", "rv32imac"),
            ("riscv64", "rva22u64"),
            ("amdgcn", "gfx90a:xnack+"),
        ] {
            let keys = Keys::parse(&format!("[baselines]\n{architecture} = '{baseline}'"));
            assert_eq!(keys.unwrap().baselines()[architecture], baseline);
        }
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let exception = "[[allow]]\ncode = 'abi-mismatch'\nreason = 'r'";
        for (text, expected) in [
            ("server = 'a:1'", "line 2: unknown field `server`"),
            ("token-file = 't'", "line 2: unknown field `token-file`"),
            (
                &format!("{exception}\nfile = []"),
                "line 5: unknown field `file`",
            ),
            (
                "[[allow]]\ncode = 'warnings'",
                "line 2: missing field `reason`",
            ),
            ("deny = [\n'warning']", "line 3: `warning`: it is neither"),
            ("deny = 'warnings'", "line 2: invalid type"),
            ("dispatched = [\n'[']", "line 3: `[`: "),
            ("[baselines", "line 2: "),
            (
                "[baselines]\nx86_46 = 'haswell'",
                "line 3: 'x86_46' is no architecture",
            ),
            (
                "[baselines]\nx86_64 = 'haswel'",
                "line 3: 'haswel' is not a baseline",
            ),
            ("[baselines]\nx86_64 = ''", "line 3: 'x86_64' has an empty"),
            (
                "[baselines]\namd64 = 'k8'\nx86_64 = 'k8'",
                "line 4: 'x86_64' has a baseline",
            ),
            ("[baselines]\ndeny = []", "line 3: `deny` must come before"),
            (
                &format!("deny = ['abi-mismatch']\n{exception}"),
                "line 3: `abi-mismatch` is both",
            ),
        ] {
            let error = Keys::parse(&format!("# policy\r\n{text}"))
                .err()
                .expect(text);
            assert!(error.starts_with(expected), "{text}: {error}");
        }
    }
}
