//! What `merge` and `check` hold files to: a baseline, and which findings fail a job.

use clap::builder::PossibleValuesParser;
use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

use crate::failure::{Failure, Result, Verdict};

const EVERY_WARNING: &str = "warnings";

#[derive(clap::Args)]
pub(crate) struct Policy {
    /// What the result must run on: a profile, an ISA string or a processor
    #[arg(long, value_name = "TARGET", env = "SUBTARGET_BASELINE")]
    baseline: Option<String>,

    /// Turn findings with this code into notes; `warnings` stands for every warning
    #[arg(
        long,
        value_name = "CODE",
        env = "SUBTARGET_ALLOW",
        value_delimiter = ','
    )]
    #[arg(value_parser = codes(), hide_possible_values = true)]
    allow: Vec<String>,

    /// Turn findings with this code into errors; `warnings` stands for every warning
    #[arg(
        long,
        value_name = "CODE",
        env = "SUBTARGET_DENY",
        value_delimiter = ','
    )]
    #[arg(value_parser = codes(), hide_possible_values = true)]
    deny: Vec<String>,
}

fn codes() -> PossibleValuesParser {
    let mut codes = subtarget_server::diagnostic_codes();
    codes.push(EVERY_WARNING);
    codes.sort_unstable();
    PossibleValuesParser::new(codes)
}

impl Policy {
    pub(crate) fn baseline(&self) -> String {
        self.baseline.clone().unwrap_or_default()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        match self.allow.iter().find(|code| self.deny.contains(code)) {
            Some(code) => Err(Failure::usage(format_args!(
                "`{code}` is both allowed and denied"
            ))),
            None => Ok(()),
        }
    }

    /// Changes severities, and returns the verdict that follows.
    pub(crate) fn apply(&self, diagnostics: &mut [Diagnostic]) -> Verdict {
        apply(&self.allow, &self.deny, diagnostics)
    }
}

/// A ruling on a code comes before one on every warning, and `deny` before `allow`.
fn apply(allow: &[String], deny: &[String], diagnostics: &mut [Diagnostic]) -> Verdict {
    let ruling = |code: &str| {
        if deny.iter().any(|denied| denied == code) {
            Some((
                Severity::Error,
                format!("an error because of --deny {code}"),
            ))
        } else if allow.iter().any(|allowed| allowed == code) {
            Some((Severity::Note, format!("a note because of --allow {code}")))
        } else {
            None
        }
    };
    for diagnostic in &mut *diagnostics {
        let is_warning = diagnostic.severity() == Severity::Warning;
        let general = || ruling(EVERY_WARNING).filter(|_| is_warning);
        if let Some((severity, reason)) = ruling(&diagnostic.code).or_else(general) {
            diagnostic.set_severity(severity);
            diagnostic.notes.insert(0, reason);
        }
    }
    Verdict::of(&*diagnostics)
}
