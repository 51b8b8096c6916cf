//! Works out which linker a program is, and what is built into it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use subtarget_readers::Format;

use crate::environment::Environment;
use crate::program::{base_name, is_version, major, version_in_name};
use crate::script::{self, Command, Place};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavor {
    Gnu,
    Gold,
    Lld,
    Mold,
}

impl Flavor {
    fn named(name: &OsStr) -> Option<Self> {
        let name = base_name(name);
        match name.strip_prefix("ld.").unwrap_or(name) {
            "ld" | "bfd" | "gnu" => Some(Self::Gnu),
            "gold" => Some(Self::Gold),
            "lld" => Some(Self::Lld),
            "mold" => Some(Self::Mold),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gnu => "GNU ld",
            Self::Gold => "gold",
            Self::Lld => "ld.lld",
            Self::Mold => "mold",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Linker {
    pub flavor: Flavor,
    /// Such as "2.40" or "19"; empty where nothing tells.
    pub version: String,
    /// Where the linker is installed.
    program: Option<PathBuf>,
    /// What GNU ld links for without `-m`.
    pub(crate) default_emulation: Option<String>,
}

/// Reads the value of `--linker`, or any other name for a linker that need not be installed.
impl FromStr for Linker {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let expected = "expected gnu, gold, lld or mold, or one with a version such as lld-19";
        Self::named(name.as_ref()).ok_or(expected)
    }
}

impl Linker {
    fn named(name: &Path) -> Option<Self> {
        let flavor = Flavor::named(name.as_os_str())?;
        Some(Self {
            flavor,
            version: version_in_name(name).unwrap_or_default().to_owned(),
            program: None,
            default_emulation: None,
        })
    }

    /// The linker that runs under `name`: what it says of itself, or else what its name says.
    pub(crate) fn identify(name: &OsStr, environment: &Environment) -> Option<Self> {
        let by_name = Self::named(name.as_ref());
        let program = environment.find_program(name);
        let Some(program) = program.and_then(|path| std::path::absolute(path).ok()) else {
            return by_name;
        };
        let behind_links = program.canonicalize().ok();
        let by_name = match (by_name, behind_links.and_then(|path| Self::named(&path))) {
            (Some(own), _) if !own.version.is_empty() => Some(own),
            (own, real) => real.or(own),
        };
        // Starting ld.lld takes longer than checking a small link, and a script may do anything.
        let is_enough = |known: &Self| {
            (known.flavor == Flavor::Lld && !known.version.is_empty()) || !is_elf(&program)
        };
        let linker = match by_name {
            Some(known) if is_enough(&known) => Some(known),
            _ => Self::asked(&program, environment).or(by_name),
        };
        linker.map(|linker| Self {
            program: Some(program),
            ..linker
        })
    }

    /// Whether this is the installed program that `name` starts.
    pub(crate) fn runs_as(&self, name: &OsStr, environment: &Environment) -> bool {
        self.program.is_some() && self.program == environment.find_program(name)
    }

    fn asked(program: &Path, environment: &Environment) -> Option<Self> {
        let mut command = environment.ask(program);
        if matches!(base_name(program.as_os_str()), "lld") {
            command.args(["-flavor", "gnu"]);
        }
        let output = command.arg("-V").output().ok()?;
        Self::described(&String::from_utf8_lossy(&output.stdout))
    }

    /// Reads what a linker prints for `-V`.
    fn described(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let first = lines.next()?;
        let (flavor, rest) = [
            (Flavor::Lld, "LLD "),
            (Flavor::Mold, "mold "),
            (Flavor::Gold, "GNU gold "),
            (Flavor::Gnu, "GNU ld "),
        ]
        .into_iter()
        .find_map(|(flavor, label)| Some((flavor, first.split_once(label)?.1)))?;
        // GNU's linkers put the packager's words first, and the others last.
        let rest = match flavor {
            Flavor::Gnu | Flavor::Gold => rest.rsplit(')').next()?,
            Flavor::Lld | Flavor::Mold => rest,
        };
        let version = rest.split([' ', '-']).find(|word| is_version(word));
        let emulation = lines.nth(1).filter(|_| flavor == Flavor::Gnu);
        Some(Self {
            flavor,
            version: version.unwrap_or_default().to_owned(),
            program: None,
            default_emulation: emulation.map(|name| name.trim().to_owned()),
        })
    }

    /// The release of LLVM that it belongs to, if it is ld.lld and its version is known.
    pub fn llvm_release(&self) -> Option<u32> {
        major(&self.version).filter(|_| self.flavor == Flavor::Lld)
    }

    /// The linker that `--linker` names, with what is known of the command's own if that is it.
    pub(crate) fn in_place_of(&self, own: Option<Self>) -> Self {
        match own.filter(|own| own.flavor == self.flavor) {
            Some(own) if self.version.is_empty() => own,
            Some(own) => Self {
                version: self.version.clone(),
                ..own
            },
            None => self.clone(),
        }
    }

    /// What the linker says if it rejects one of `flags`. Only a program is asked, and no script.
    pub(crate) fn objection(
        &self,
        flags: &[&[u8]],
        emulation: &str,
        environment: &Environment,
    ) -> Option<String> {
        let program = self
            .program
            .as_ref()
            .filter(|program| !flags.is_empty() && is_elf(program))?;
        let mut command = environment.ask(program);
        if !emulation.is_empty() {
            command.args(["-m", emulation]);
        }
        let flags = flags.iter().map(|flag| OsStr::from_bytes(flag));
        let output = command.args(flags).arg("--version").output().ok()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let complaints = ["unrecogni", "unknown", "invalid", "must take one of"];
        let is_complaint = |line: &&str| {
            !line.contains("warning:") && complaints.iter().any(|words| line.contains(words))
        };
        let line = said
            .lines()
            .find(is_complaint)
            .filter(|_| !output.status.success())?;
        let (_program, complaint) = line.split_once(": ")?;
        let complaint = complaint
            .trim_start_matches("fatal")
            .trim_start_matches([':', ' '])
            .trim_start_matches("error: ");
        Some(format!("{} says: {complaint}", self.flavor.name()))
    }

    /// The library folders that GNU ld and gold search last. Compiler drivers rely on them.
    pub(crate) fn own_folders(&self, emulation: &str, environment: &Environment) -> Vec<Vec<u8>> {
        let Some(mut program) = self.program.clone() else {
            return Vec::new();
        };
        match self.flavor {
            Flavor::Gnu => {}
            // Gold cannot be asked. It has the folders of the GNU ld beside it, but the local ones.
            Flavor::Gold => drop(program.set_extension("bfd")),
            Flavor::Lld | Flavor::Mold => return Vec::new(),
        }
        let mut command = environment.ask(program);
        if !emulation.is_empty() {
            command.args(["-m", emulation]);
        }
        let output = command.arg("--verbose").output();
        let output = output.map(|output| output.stdout).unwrap_or_default();
        let lines = output.split(|&byte| byte == b'\n');
        let lines = lines.filter(|line| line.starts_with(b"SEARCH_DIR"));
        let commands = lines.flat_map(|line| script::parse(line, Place::Top).unwrap_or_default());
        let folders = commands.filter_map(|command| match command {
            Command::SearchDir(folder) => Some(folder.to_vec()),
            _ => None,
        });
        let is_own =
            |folder: &Vec<u8>| self.flavor == Flavor::Gnu || !folder.starts_with(b"=/usr/local");
        folders.filter(is_own).collect()
    }
}

fn is_elf(program: &Path) -> bool {
    let mut head = [0; 8];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && Format::of(&head) == Format::Elf
}

#[cfg(test)]
mod tests {
    use super::Flavor::{Gnu, Gold, Lld, Mold};
    use super::Linker;

    #[test]
    fn each_linker_describes_itself() {
        for (text, flavor, version) in [
            ("GNU ld (2.40-2+18+b1) 2.40", Gnu, "2.40"),
            ("GNU ld version 2.41-38.fc40", Gnu, "2.41"),
            (
                "GNU ld (Arm GNU Toolchain 13.2 (Build 7)) 2.41.0",
                Gnu,
                "2.41.0",
            ),
            ("GNU gold (GNU Binutils for Debian 2.40) 1.16", Gold, "1.16"),
            ("mold 1.10.1 (compatible with GNU ld)", Mold, "1.10.1"),
            (
                "Debian LLD 22.1.8 (compatible with GNU linkers)",
                Lld,
                "22.1.8",
            ),
        ] {
            let linker = Linker::described(text).unwrap();
            assert_eq!((linker.flavor, linker.version.as_str()), (flavor, version));
        }
        let gnu = Linker::described("GNU ld 2.40\n  Supported emulations:\n   armelf\n   other\n");
        assert_eq!(gnu.unwrap().default_emulation.unwrap(), "armelf");
        assert_eq!(
            Linker::described("Wild 0.6 (compatible with GNU linkers)"),
            None
        );
    }

    #[test]
    fn a_linker_may_be_named_in_many_ways() {
        for (name, flavor, version) in [
            ("gnu", Gnu, ""),
            ("gnu-ld", Gnu, ""),
            ("bfd-2.46", Gnu, "2.46"),
            ("ld.gold", Gold, ""),
            ("lld-19", Lld, "19"),
            ("mold", Mold, ""),
        ] {
            let linker: Linker = name.parse().unwrap();
            assert_eq!((linker.flavor, linker.version.as_str()), (flavor, version));
        }
        assert!("link.exe".parse::<Linker>().is_err());
    }
}
