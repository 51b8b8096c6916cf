//! `subtarget upload`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use subtarget_client::Upload;
use subtarget_link::digest_line::Line;
use subtarget_proto::v1::{Digest, FindMissingModulesRequest, ItemStatus, UploadedFile};
use tempfile::NamedTempFile;
use tonic::Status;

use crate::connection::{self, Connection};
use crate::digest_list::{self, DigestList};
use crate::failure::{Failure, InFile, Result, Verdict};
use crate::file_pattern::Place;
use crate::input::{self, Input};
use crate::output::{self, Format, count};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only those that the server lacks are sent
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<OsString>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connection: connection::Options,

    #[command(flatten)]
    digests: digest_list::Options,

    /// For `check --publish`: give up on a silent server, and print only what went wrong.
    #[arg(long, hide = true)]
    behind_a_step: bool,
}

pub(crate) fn run(options: &Options) -> Result<Verdict> {
    if options.behind_a_step {
        if let Err(failure) = upload_behind_a_step(options) {
            let parts = [vec![failure.message], failure.notes].concat();
            output::write(parts.join("; ").as_bytes())?;
        }
        return Ok(Verdict::Sound);
    }
    let (inputs, list) = (inputs(options)?, options.digests.list()?);
    let upload = upload(&options.connection.connect()?, &inputs, list)?;
    let outcome = refusals(&upload);
    let (sent_files, sent_bytes) = (upload.sent_files, ByteSize(upload.sent_bytes));

    // Never cut short: this is a list for --digests.
    options.format.print(
        "UploadModulesResponse",
        upload.response,
        |response, report| {
            let known = response
                .files
                .iter()
                .zip(&inputs)
                .filter(|(file, _)| refusal(file).is_none());
            for (file, input) in known {
                let digest = file.digest.clone().unwrap_or_default();
                let Place { file, thin_archive } = input.place();
                report.line(&Line::new(digest, file, thin_archive).to_string());
            }
        },
    )?;
    outcome?;
    if !options.format.json {
        let summary = format!(
            "sent {sent_files} of {}, {sent_bytes}",
            count(inputs.len(), "file")
        );
        output::complain(true, |report| report.line(&summary));
    }
    Ok(Verdict::Sound)
}

fn upload_behind_a_step(options: &Options) -> Result<()> {
    let connection = options.connection.connect_with_fallback()?;
    refusals(&upload(
        &connection,
        &inputs(options)?,
        &DigestList::default(),
    )?)
}

fn inputs(options: &Options) -> Result<Vec<Input>> {
    let inputs = Input::from_arguments(&options.files)?;
    Ok(input::expand_thin_archives(&inputs, options.digests.list()?)?.unwrap_or(inputs))
}

/// The response has an entry for each input, under its name. Of a file that only `list` has, the
/// server is asked whether it knows it.
fn upload(connection: &Connection, inputs: &[Input], list: &DigestList) -> Result<Upload> {
    let listed = |input: &Input| list.digest(input.path()?).cloned();
    let listed: Vec<Option<Digest>> = inputs.iter().map(listed).collect();
    let present = inputs.iter().zip(&listed).filter(|(_, it)| it.is_none());
    let mut spool = None;
    let paths = present.map(|(input, _)| path_of(input, &mut spool));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let mut upload = connection.call(async |client| client.upload(&paths).await)?;

    let digests = Vec::from_iter(listed.iter().flatten().cloned());
    let mut missing = HashSet::new();
    if !digests.is_empty() {
        let request = FindMissingModulesRequest { digests };
        missing.extend(
            connection
                .call(async |client| client.query(request).await)?
                .missing,
        );
    }
    let mut sent = std::mem::take(&mut upload.response.files).into_iter();
    for (Input { name, .. }, digest) in inputs.iter().zip(listed) {
        let mut file = match digest {
            None => sent.next().unwrap_or_default(),
            Some(digest) => UploadedFile {
                name: name.clone(),
                status: Some(match missing.contains(&digest) {
                    true => Status::not_found(format!(
                        "{name}: it is absent, and its digest is unknown"
                    ))
                    .into(),
                    false => ItemStatus::default(),
                }),
                digest: Some(digest),
            },
        };
        let sent_as = std::mem::replace(&mut file.name, name.clone());
        if let Some(status) = &mut file.status {
            status.message = status.message.replacen(&sent_as, name, 1);
        }
        upload.response.files.push(file);
    }
    Ok(upload)
}

fn refusal(file: &UploadedFile) -> Option<&str> {
    let status = file.status.as_ref().filter(|status| status.code != 0)?;
    Some(&status.message)
}

fn refusals(upload: &Upload) -> Result<()> {
    let refusals = Vec::from_iter(upload.response.files.iter().filter_map(refusal));
    if refusals.is_empty() {
        return Ok(());
    }
    let failure = Failure::usage(format_args!(
        "the server refused {}",
        count(refusals.len(), "file")
    ));
    Err(refusals.into_iter().fold(failure, Failure::note))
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
