//! What `merge` and `check` hold files to: a baseline, and which findings fail a job.

use clap::builder::PossibleValuesParser;
use subtarget_proto::v1::Diagnostic;
use subtarget_proto::v1::diagnostic::Severity;

use crate::failure::{Failure, Result, Verdict};
use crate::link::OPTION_UNMODELLED;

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
    codes.extend([OPTION_UNMODELLED, EVERY_WARNING]);
    codes.sort_unstable();
    codes.dedup();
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
        for diagnostic in &mut *diagnostics {
            let is_warning = diagnostic.severity() == Severity::Warning;
            let ruling = self.ruling(&diagnostic.code);
            let ruling = ruling.or_else(|| self.ruling(EVERY_WARNING).filter(|_| is_warning));
            if let Some((severity, reason)) = ruling {
                diagnostic.set_severity(severity);
                diagnostic.notes.insert(0, reason);
            }
        }
        Verdict::of(&*diagnostics)
    }

    fn ruling(&self, code: &str) -> Option<(Severity, String)> {
        if self.deny.iter().any(|denied| denied == code) {
            Some((
                Severity::Error,
                format!("an error because of --deny {code}"),
            ))
        } else if self.allow.iter().any(|allowed| allowed == code) {
            Some((Severity::Note, format!("a note because of --allow {code}")))
        } else {
            None
        }
    }
}
