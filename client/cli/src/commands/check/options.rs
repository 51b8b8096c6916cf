//! The options of `subtarget check`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use subtarget_link::{Linker, Settings, StandIns};

use crate::allowance::Allowance;
use crate::failure::{Failure, Result};
use crate::policy;
use crate::query::{self, Backend};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A linker's arguments, with or without its name first, or a compiler driver's command
    #[arg(value_name = "ARGUMENT", last = true, required = true, value_hint = clap::ValueHint::AnyPath)]
    pub(super) command: Vec<OsString>,

    #[command(flatten)]
    pub(super) policy: policy::Options,

    /// Judge for this linker in place of the command's: gnu, gold, lld or mold, as in `lld-19`
    #[arg(long, value_name = "NAME", env = "SUBTARGET_LINKER")]
    pub(super) linker: Option<Linker>,

    /// Print only warnings and errors, and run the command unless its result would be unsound
    #[arg(long)]
    pub(super) run: bool,

    /// With --run, warn and run the command where an input cannot be judged
    #[arg(long, env = "SUBTARGET_RUN_UNJUDGED", value_parser = FalseyValueParser::new())]
    pub(super) run_unjudged: bool,

    /// With --run, make the command's output known to the server, and add its digest to this list
    #[arg(long, value_name = "LIST", env = "SUBTARGET_PUBLISH", requires = "run")]
    pub(super) publish: Option<PathBuf>,

    #[arg(skip)]
    pub(super) allowance: Allowance,

    /// Take the first argument for a compiler driver, whatever its name
    #[arg(long)]
    pub(super) driver: bool,

    #[command(flatten)]
    pub(super) query: query::Options,
}

impl Options {
    pub(super) fn validate(&self) -> Result<()> {
        if self.publish.is_some() && !self.query.connection.names_a_server() {
            return Err(Failure::usage("--publish needs --server"));
        }
        self.policy.validate()
    }

    pub(super) fn backend(&self) -> Result<Backend> {
        match self.publish {
            Some(_) => self.query.hurried_backend(&self.allowance),
            None => self.query.backend(),
        }
    }

    pub(super) fn settings<'a>(&'a self, stand_ins: &'a dyn StandIns) -> Settings<'a> {
        Settings {
            linker: self.linker.as_ref(),
            will_run: self.run,
            stand_ins,
        }
    }
}
