//! Puts a request to a server, or to the same code in this process.

use std::ffi::OsString;
use std::rc::Rc;

use clap::builder::FalseyValueParser;
use subtarget_link::StandIns;
use subtarget_proto::v1::Module;
use subtarget_proto::v1::module::Source;
use subtarget_proto::{FaultKind, Query};

use crate::allowance::Allowance;
use crate::connection::{self, Connection};
use crate::digest_list::{self, DigestList};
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
    pub(crate) connection: connection::Options,

    #[command(flatten)]
    pub(crate) digests: digest_list::Options,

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
            digests: self.digests.list()?.clone(),
            is_hurried: false,
        })
    }

    /// For a build step, which cannot wait for a server. It answers in process whenever it has the
    /// files.
    pub(crate) fn hurried_backend(&self, allowance: &Allowance) -> Result<Backend> {
        Ok(Backend {
            server: Some(self.connection.connect()?.within(allowance)),
            fallback_local: false,
            digests: self.digests.list()?.clone(),
            is_hurried: true,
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
    digests: Rc<DigestList>,
    is_hurried: bool,
}

impl Backend {
    /// The request's modules must be those of `inputs`, in order.
    pub(crate) fn ask<Q: Query>(
        &mut self,
        mut request: Q,
        inputs: &[Input],
    ) -> Result<Q::Response> {
        let (mut paths, mut digest) = (Vec::new(), None);
        let may_ask_twice = self.fallback_local && self.server.is_some();
        for (module, input) in request.modules_mut().into_iter().zip(inputs) {
            if let Some(known) = input.digest(&self.digests) {
                module.source = Some(Source::Digest(known.clone()));
                digest.get_or_insert(input);
                continue;
            }
            match input.path() {
                // A pipe can be read only once.
                Some(path) if may_ask_twice && path.metadata().is_ok_and(|it| !it.is_file()) => {
                    module.source = Some(Source::Content(input::read(path)?.into()));
                }
                Some(path) if module.source.is_none() => paths.push(path.to_owned()),
                _ => {}
            }
        }
        let server = self.server.as_ref();
        let Some(server) = server.filter(|_| !self.is_hurried || digest.is_some()) else {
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
                // A request that is wrong in itself is refused here too.
                let is_usage = |it: &Failure| it.cause == Cause::Usage;
                if !(is_usage(&failure) && local.as_ref().is_err_and(is_usage)) {
                    warn_of_fallback(&failure);
                }
                local
            }
            (result, _) => result,
        }
    }

    /// Lets the server log a verdict that a hurried step has reached without it.
    pub(crate) fn share<Q: Query>(mut self, request: impl FnOnce() -> Q, inputs: &[Input]) {
        let has_asked = inputs.iter().any(|it| it.digest(&self.digests).is_some());
        if std::mem::take(&mut self.is_hurried) && !has_asked {
            // The verdict stands whatever becomes of this.
            let _ = self.ask(request(), inputs);
        }
    }

    /// Asks about the files that `arguments` name.
    pub(crate) fn ask_about<Q: Query>(
        &mut self,
        arguments: &[OsString],
        request: impl Fn(Vec<Module>) -> Q,
    ) -> Result<Q::Response> {
        self.ask_about_inputs(arguments, |inputs| {
            request(inputs.iter().map(Input::module).collect())
        })
    }

    /// Thin archives are rare, so files are opened to look for them only after a refusal.
    pub(crate) fn ask_about_inputs<Q: Query>(
        &mut self,
        arguments: &[OsString],
        request: impl Fn(&[Input]) -> Q,
    ) -> Result<Q::Response> {
        let digests = self.digests.clone();
        let mut ask = |inputs: &[Input]| self.ask(request(inputs), inputs);
        let inputs = Input::from_arguments(arguments)?;
        let is_listed_thin = |path| digests.thin_archive(path).is_some();
        if inputs.iter().filter_map(Input::path).any(is_listed_thin) {
            return ask(&input::expand_thin_archives(&inputs, &digests)?.unwrap_or(inputs));
        }
        match ask(&inputs) {
            Err(failure) if matches!(failure.cause, Cause::Input(_)) => {
                ask(&input::expand_thin_archives(&inputs, &digests)?.ok_or(failure)?)
            }
            result => result,
        }
    }
}
