//! `subtarget upload`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use subtarget_client::Upload;
use subtarget_proto::v1::UploadModulesResponse;
use tempfile::NamedTempFile;

use crate::connection;
use crate::failure::{Failure, InFile, Result, Verdict};
use crate::input::{self, Input};
use crate::output::{self, Format, Report, count};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only those that the server lacks are sent
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connection: connection::Options,
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    let inputs = Input::from_arguments(&options.files)?;
    let inputs = input::expand_thin_archives(&inputs)?.unwrap_or(inputs);
    let mut spool = None;
    let paths: Vec<PathBuf> = inputs
        .iter()
        .map(|input| path_of(input, &mut spool))
        .collect::<Result<_>>()?;

    let connection = options.connection.connect()?;
    let Upload {
        mut response,
        sent_files,
        sent_bytes,
        ..
    } = connection.call(async |client| client.upload(&paths).await)?;
    let mut refusals = Vec::new();
    for (file, input) in response.files.iter_mut().zip(inputs) {
        let sent_as = std::mem::replace(&mut file.name, input.name);
        if let Some(status) = file.status.as_mut().filter(|status| status.code != 0) {
            status.message = status.message.replacen(&sent_as, &file.name, 1);
            refusals.push(status.message.clone());
        }
    }

    options
        .format
        .print("UploadModulesResponse", response, describe)?;
    if !refusals.is_empty() {
        let failure = Failure::usage(format_args!(
            "the server refused {}",
            count(refusals.len(), "file")
        ));
        return Err(refusals.into_iter().fold(failure, Failure::note));
    }
    if !options.format.json {
        let summary = format!(
            "sent {sent_files} of {}, {}",
            count(paths.len(), "file"),
            ByteSize(sent_bytes)
        );
        output::complain(true, |report| report.line(&summary));
    }
    Ok(Verdict::Sound)
}

/// The client reads a file twice, to hash it and to send it, so standard input is put in `spool`.
fn path_of(input: &Input, spool: &mut Option<NamedTempFile>) -> Result<PathBuf> {
    if let Some(path) = input.path() {
        return Ok(path.to_owned());
    }
    let name = Path::new(&input.name);
    let content = input
        .content()
        .ok_or("a digest has no bytes to upload")
        .in_file(name)?;
    let file = spool.insert(NamedTempFile::new().in_file(name)?);
    file.write_all(content).in_file(name)?;
    Ok(file.path().to_owned())
}

/// Never cut short: scripts read these lines, as they do those of sha256sum.
fn describe(response: &UploadModulesResponse, report: &mut Report) {
    for file in &response.files {
        let is_known = file.status.as_ref().is_none_or(|status| status.code == 0);
        if let Some(digest) = file.digest.as_ref().filter(|_| is_known) {
            report.line(&format!("{}  {}", input::spell_digest(digest), file.name));
        }
    }
}
