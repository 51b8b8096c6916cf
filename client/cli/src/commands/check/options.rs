//! The options of `subtarget check`.

use std::ffi::OsString;

use clap::builder::FalseyValueParser;
use subtarget_link::{Linker, Settings};

use crate::dispatched::Dispatched;
use crate::policy::Policy;
use crate::{input, query};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A linker's arguments, with or without its name first, or a compiler driver's command
    #[arg(value_name = "ARGUMENT", last = true, required = true, value_hint = clap::ValueHint::AnyPath)]
    pub(super) command: Vec<OsString>,

    #[command(flatten)]
    pub(super) policy: Policy,

    /// Exempt these inputs from the baseline, because their code is chosen at run time
    #[arg(
        long,
        value_name = "GLOB",
        env = "SUBTARGET_DISPATCHED",
        value_delimiter = ','
    )]
    pub(super) dispatched: Vec<Dispatched>,

    /// Judge for this linker in place of the command's: gnu, gold, lld or mold, as in `lld-19`
    #[arg(long, value_name = "NAME", env = "SUBTARGET_LINKER")]
    pub(super) linker: Option<Linker>,

    /// Print only warnings and errors, and run the command unless its result would be unsound
    #[arg(long)]
    pub(super) run: bool,

    /// With --run, warn and run the command where an input cannot be judged
    #[arg(long, env = "SUBTARGET_RUN_UNJUDGED", value_parser = FalseyValueParser::new())]
    pub(super) run_unjudged: bool,

    /// Take the first argument for a compiler driver, whatever its name
    #[arg(long)]
    pub(super) driver: bool,

    #[command(flatten)]
    pub(super) query: query::Options,
}

impl Options {
    pub(super) fn settings(&self) -> Settings<'_> {
        Settings {
            linker: self.linker.as_ref(),
            will_run: self.run,
            stands_in: &input::stands_in,
        }
    }
}
