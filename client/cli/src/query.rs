//! Puts a request to a server, or to the same code in this process.

use std::ffi::OsString;

use clap::builder::FalseyValueParser;
use subtarget_proto::v1::Module;
use subtarget_proto::v1::module::Source;
use subtarget_proto::{FaultKind, Query};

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

    /// Answer in this process whenever the server cannot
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
        let server = match (self.connection.names_a_server(), self.fallback_local) {
            (false, _) => None,
            (true, false) => Some(self.connection.connect()?),
            (true, true) => (self.connection.connect_with_fallback())
                .inspect_err(warn_of_fallback)
                .ok(),
        };
        Ok(Backend {
            server,
            fallback_local: self.fallback_local,
        })
    }
}

/// Whether this process would refuse the file too. A limit of size is only the server's.
fn is_the_files_fault(failure: &Failure) -> bool {
    matches!(failure.cause, Cause::Input(fault) if fault.kind != FaultKind::TooLarge)
}

fn warn_of_fallback(failure: &Failure) {
    output::warn(&format!("answering locally: {}", failure.message));
}

pub(crate) struct Backend {
    server: Option<Connection>,
    fallback_local: bool,
}

impl Backend {
    /// The request's modules must be those of `inputs`, in order.
    pub(crate) fn ask<Q: Query>(
        &mut self,
        mut request: Q,
        inputs: &[Input],
    ) -> Result<Q::Response> {
        let mut paths = Vec::new();
        let may_ask_twice = self.fallback_local && self.server.is_some();
        for (module, input) in request.modules_mut().into_iter().zip(inputs) {
            match input.path() {
                // A pipe can be read only once.
                Some(path) if may_ask_twice && path.metadata().is_ok_and(|it| !it.is_file()) => {
                    module.source = Some(Source::Content(input::read(path)?.into()));
                }
                Some(path) if module.source.is_none() => paths.push(path.to_owned()),
                _ => {}
            }
        }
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
            (Err(failure), Some(request)) if !is_the_files_fault(&failure) => {
                self.server = None;
                let local = self.ask(request, inputs);
                // A request that is wrong in itself is refused here in the same words.
                if !(local.as_ref()).is_err_and(|local| local.message == failure.message) {
                    warn_of_fallback(&failure);
                }
                local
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
