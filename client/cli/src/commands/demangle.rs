//! `subtarget demangle`.

mod filter;

use subtarget_proto::v1::{DemangleVectorNamesRequest, DemangleVectorNamesResponse, VectorName};

use crate::failure::{Result, Verdict};
use crate::output::Report;
use crate::query::{self, Backend};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Such as _ZGVdN4v_sin
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// The scalar function's type in IR syntax, such as 'double (double)'
    #[arg(long = "type", value_name = "TYPE")]
    scalar_type: Option<String>,

    #[command(flatten)]
    query: query::Options,
}

impl Options {
    fn ask(
        &self,
        backend: &mut Backend,
        names: impl Iterator<Item = String>,
    ) -> Result<DemangleVectorNamesResponse> {
        let names = names.map(|mangled| VectorName {
            mangled,
            scalar_type: self.scalar_type.clone().unwrap_or_default(),
        });
        let request = DemangleVectorNamesRequest {
            toolchain: self.query.toolchain(),
            names: names.collect(),
            describe: true,
        };
        backend.ask(request, &[])
    }
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    let mut backend = options.query.backend()?;
    let names = match options.names.as_slice() {
        [] if options.query.format.json => filter::names_in_standard_input()?,
        [] => {
            filter::run(|names| Ok(options.ask(&mut backend, names.into_iter())?.functions))?;
            return Ok(Verdict::Sound);
        }
        names => names.to_vec(),
    };
    let response = options.ask(&mut backend, names.iter().cloned())?;
    let verdict = Verdict::of(
        response
            .functions
            .iter()
            .flat_map(|function| &function.diagnostics),
    );
    let describe = |response: &_, report: &mut _| describe(&names, response, report);
    options
        .query
        .format
        .print("DemangleVectorNamesResponse", response, describe)?;
    Ok(verdict)
}

fn describe(names: &[String], response: &DemangleVectorNamesResponse, report: &mut Report) {
    for (name, function) in names.iter().zip(&response.functions) {
        if function.ok {
            report.line(&format!("{name}: {}", function.description));
            report.fields(&[("type", &function.vector_type)]);
        } else {
            report.line(&format!("{name}: refused"));
        }
        for diagnostic in &function.diagnostics {
            report.diagnostic(diagnostic);
        }
    }
}
