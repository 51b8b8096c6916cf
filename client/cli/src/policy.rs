//! What `merge` and `check` hold files to: a baseline, and which findings fail a job.

mod file;
mod parsed;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use subtarget_proto::v1::Ruling;
use subtarget_proto::v1::diagnostic::Severity;
use subtarget_server::EVERY_WARNING;
use toml::Spanned;

use crate::failure::{Failure, Result};
use crate::file_pattern::{FilePattern, Picked, Place};
use file::PolicyFile;

#[derive(clap::Args)]
#[group(id = "policy-options")]
pub(crate) struct Options {
    /// The project's policy; by default the nearest subtarget.toml above the working folder
    #[arg(long, value_name = "FILE", env = "SUBTARGET_POLICY")]
    policy: Option<PathBuf>,

    /// What the result must run on: a profile, an ISA string or a processor
    #[arg(long, value_name = "TARGET", env = "SUBTARGET_BASELINE")]
    baseline: Option<String>,

    /// Files, or members as in `libx.a(*_avx2.o)`, whose code is chosen at run time
    #[arg(
        long,
        value_name = "GLOB",
        env = "SUBTARGET_DISPATCHED",
        value_delimiter = ','
    )]
    dispatched: Vec<FilePattern>,

    /// Turn findings with this code into notes; `warnings` stands for every warning
    #[arg(
        long,
        value_name = "CODE",
        env = "SUBTARGET_ALLOW",
        value_delimiter = ','
    )]
    #[arg(value_parser = PossibleValuesParser::new(codes()), hide_possible_values = true)]
    allow: Vec<String>,

    /// Turn findings with this code into errors; `warnings` stands for every warning
    #[arg(
        long,
        value_name = "CODE",
        env = "SUBTARGET_DENY",
        value_delimiter = ','
    )]
    #[arg(value_parser = PossibleValuesParser::new(codes()), hide_possible_values = true)]
    deny: Vec<String>,
}

fn codes() -> Vec<&'static str> {
    let mut codes = subtarget_server::diagnostic_codes();
    codes.push(EVERY_WARNING);
    codes.sort_unstable();
    codes
}

impl Options {
    pub(crate) fn validate(&self) -> Result<()> {
        match self.allow.iter().find(|code| self.deny.contains(code)) {
            Some(code) => Err(Failure::usage(format_args!(
                "`{code}` is both allowed and denied"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn read(&self) -> Result<Policy<'_>> {
        let path = self.policy.clone().or_else(PolicyFile::find);
        let file = path.map(|path| PolicyFile::read(&path)).transpose()?;
        Ok(Policy {
            flags: self,
            file: file.unwrap_or_default(),
        })
    }
}

/// The policy file under the flags, as the fields of a request. The rules apply it, so a server's
/// verdict, log and stored decision all follow it.
pub(crate) struct Policy<'a> {
    flags: &'a Options,
    file: PolicyFile,
}

impl<'a> Policy<'a> {
    pub(crate) fn baseline(&self) -> String {
        self.flags.baseline.clone().unwrap_or_default()
    }

    pub(crate) fn baselines(&self) -> BTreeMap<String, String> {
        match self.flags.baseline {
            Some(_) => BTreeMap::new(),
            None => self.file.keys.baselines(),
        }
    }

    pub(crate) fn has_baseline(&self) -> bool {
        !self.baseline().is_empty() || !self.baselines().is_empty()
    }

    pub(crate) fn dispatched(&self, place: Place) -> Picked {
        match self.flags.dispatched.as_slice() {
            [] => self.file.picked(&self.file.keys.dispatched, place),
            patterns => Picked::by(patterns, place),
        }
    }

    /// Those of `--dispatched`. The file's patterns are for a whole project, so most links lack them.
    pub(crate) fn unmatched_patterns(&self, places: &[Place]) -> Vec<&'a FilePattern> {
        let is_unmatched = |pattern: &&FilePattern| {
            let mut picked = places.iter().map(|&place| Picked::by([*pattern], place));
            picked.all(|picked| picked.is_empty())
        };
        self.flags.dispatched.iter().filter(is_unmatched).collect()
    }

    /// A ruling on a code comes before one on every warning. Within those, flags come before the
    /// file, and its exceptions before its `deny`.
    pub(crate) fn rulings(&self, places: &[Place]) -> Vec<Ruling> {
        let (PolicyFile { name, keys, .. }, mut rulings) = (&self.file, Vec::new());
        for code in &self.flags.deny {
            rulings.push(denied(code, &format!("--deny {code}")));
        }
        for code in &self.flags.allow {
            rulings.push(allowed(code, &format!("--allow {code}")));
        }
        for exception in keys.allow.iter().map(Spanned::get_ref) {
            let ruling = allowed(&exception.code.0, &format!("{name}: {}", exception.reason));
            match &exception.files {
                Some(patterns) => rulings.extend(self.narrowed(ruling, patterns, places)),
                None => rulings.push(ruling),
            }
        }
        for code in &keys.deny {
            rulings.push(denied(&code.0, &format!("`deny` in {name}")));
        }
        rulings.sort_by_key(|ruling| ruling.code == EVERY_WARNING);
        rulings
    }

    /// A ruling for the whole files that `patterns` pick, and one for each pattern of members.
    fn narrowed(&self, ruling: Ruling, patterns: &[FilePattern], places: &[Place]) -> Vec<Ruling> {
        let mut by_member = BTreeMap::<String, Vec<u32>>::new();
        for (position, &place) in (0..).zip(places) {
            let Picked { whole, members } = self.file.picked(patterns, place);
            // An empty pattern is how a ruling means whole files.
            let members = members.into_iter().filter(|member| !member.is_empty());
            for member in members.chain(whole.then(String::new)) {
                by_member.entry(member).or_default().push(position);
            }
        }
        let narrow = |(member, inputs)| Ruling {
            inputs,
            member,
            ..ruling.clone()
        };
        by_member.into_iter().map(narrow).collect()
    }
}

fn allowed(code: &str, source: &str) -> Ruling {
    ruling(code, Severity::Note, format!("a note because of {source}"))
}

fn denied(code: &str, source: &str) -> Ruling {
    ruling(
        code,
        Severity::Error,
        format!("an error because of {source}"),
    )
}

fn ruling(code: &str, severity: Severity, reason: String) -> Ruling {
    Ruling {
        code: code.to_owned(),
        severity: severity.into(),
        reason,
        ..Ruling::default()
    }
}
