//! Puts a request to a server, or to the same code in this process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::FalseyValueParser;
use subtarget_proto::Query;
use subtarget_proto::v1::Module;

use crate::connection::{self, Connection};
use crate::failure::{Cause, Failure, Result};
use crate::input::{self, Input};
use crate::output::{self, Format};

// What every query takes. A doc comment would replace the help of each.
#[derive(clap::Args)]
#[group(id = "query")]
pub(crate) struct Options {
    /// The LLVM release to answer for, such as llvm-19; `--version` lists them, the default first
    #[arg(long, value_name = "NAME", env = "SUBTARGET_TOOLCHAIN")]
    toolchain: Option<String>,

    #[command(flatten)]
    pub(crate) format: Format,

    #[command(flatten)]
    connection: connection::Options,

    /// Answer in this process when no server can be reached
    #[arg(long, env = "SUBTARGET_FALLBACK_LOCAL", value_parser = FalseyValueParser::new())]
    fallback_local: bool,
}

impl Options {
    pub(crate) fn toolchain(&self) -> String {
        self.toolchain_or(None)
    }

    pub(crate) fn toolchain_or(&self, implied: Option<String>) -> String {
        self.toolchain.clone().or(implied).unwrap_or_default()
    }

    pub(crate) fn backend(&self) -> Result<Backend> {
        let server = self
            .connection
            .names_a_server()
            .then(|| self.connection.connect());
        Ok(Backend {
            server: server.transpose()?,
            fallback_local: self.fallback_local,
        })
    }
}

pub(crate) struct Backend {
    server: Option<Connection>,
    fallback_local: bool,
}

impl Backend {
    /// The request's modules must be those of `inputs`, in order.
    pub(crate) fn ask<Q: Query>(&mut self, request: Q, inputs: &[Input]) -> Result<Q::Response> {
        let paths: Vec<PathBuf> = inputs
            .iter()
            .filter_map(Input::path)
            .map(Path::to_owned)
            .collect();
        let digest = inputs.iter().find(|input| input.is_digest());
        let Some(server) = &self.server else {
            if let Some(Input { name, .. }) = digest {
                return Err(Failure::usage(format_args!(
                    "{name}: a digest needs --server"
                )));
            }
            return Ok(subtarget_server::answer_locally(request, &paths)?);
        };

        let spare = (self.fallback_local && digest.is_none()).then(|| request.clone());
        match (
            server.call(async |client| client.query_files(request, &paths).await),
            spare,
        ) {
            (Err(failure), Some(request)) if failure.cause == Cause::Unreachable => {
                output::warn(&format!("answering locally: {}", failure.message));
                self.server = None;
                self.ask(request, inputs)
            }
            (result, _) => result,
        }
    }

    /// Asks about the files that `arguments` name.
    ///
    /// Thin archives are rare, so files are opened to look for them only after a refusal.
    pub(crate) fn ask_about<Q: Query>(
        &mut self,
        arguments: &[OsString],
        request: impl Fn(Vec<Module>) -> Q,
    ) -> Result<Q::Response> {
        let mut ask = |inputs: &[Input]| {
            self.ask(request(inputs.iter().map(Input::module).collect()), inputs)
        };
        let inputs = Input::from_arguments(arguments)?;
        match ask(&inputs) {
            Err(failure) if matches!(failure.cause, Cause::Input(_)) => {
                ask(&input::expand_thin_archives(&inputs)?.ok_or(failure)?)
            }
            result => result,
        }
    }
}
