//! Everything that is printed. Text from files, arguments and servers is escaped here.

mod json;
pub(crate) mod progress;
mod report;

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use clap::builder::FalseyValueParser;
use prost::Message;

use crate::failure::{Failure, Result};

pub(crate) use report::{Report, count, tally};

#[derive(clap::Args)]
pub(crate) struct Format {
    /// Print the RPC's response as protobuf JSON
    #[arg(long)]
    pub(crate) json: bool,

    /// Show long lists in full
    #[arg(long, env = "SUBTARGET_ALL", value_parser = FalseyValueParser::new())]
    pub(crate) all: bool,
}

impl Format {
    /// Prints `response`, a message of the type `name`, as JSON or as `describe` puts it.
    pub(crate) fn print<M: Message>(
        &self,
        name: &str,
        response: M,
        describe: impl FnOnce(&M, &mut Report),
    ) -> Result<()> {
        let text = if self.json {
            json::encode(name, &response)?
        } else {
            let mut report = Report::new(
                AutoStream::choice(&io::stdout()) != ColorChoice::Never,
                self.all,
            );
            describe(&response, &mut report);
            report.finish()
        };
        // The process is about to end, and freeing a large response takes measurable time.
        std::mem::forget(response);
        write(text.as_bytes()).map(drop)
    }
}

#[derive(PartialEq)]
pub(crate) enum Reader {
    Listening,
    Gone,
}

/// Writes to standard output. A closed pipe is no failure.
pub(crate) fn write(bytes: &[u8]) -> Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Reader::Listening),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Failure::usage(format_args!(
            "cannot write the output: {error}"
        ))),
    }
}

/// Prints a report on standard error.
pub(crate) fn complain(all: bool, describe: impl FnOnce(&mut Report)) {
    let mut report = Report::new(AutoStream::choice(&io::stderr()) != ColorChoice::Never, all);
    describe(&mut report);
    // There is nowhere left to report a failure of this write.
    let _ = io::stderr().write_all(report.finish().as_bytes());
}

pub(crate) fn warn(message: &str) {
    complain(true, |report| report.warning(message));
}
