//! `check --publish`: lists a step's outputs, and makes them known to the server.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use subtarget_link::digest_line::Line;
use subtarget_link::thin_archive_members;
use subtarget_proto::v1::{Digest, digest};

use super::options::Options;
use crate::digest_list::{self, DigestList};
use crate::failure::{InFile, Result};
use crate::output;

/// The first step of a build may be given the same list as `--digests`.
pub(super) fn create_list(options: &Options) {
    if let Some(list) = &options.publish {
        // A failure is met again, and reported, when a line is added.
        let _ = File::create_new(list);
    }
}

/// The step has succeeded, so whatever goes wrong here is only a warning.
pub(super) fn publish(options: &Options, list: &Path, outputs: &[PathBuf]) {
    let Some(first) = outputs.first() else { return };
    let warn = |what: &str, cause: &str| {
        output::warn(&format!("{} is not {what}: {cause}", first.display()));
    };
    let upload = start_upload(options, outputs);
    let complaint = options.allowance.spend(|deadline| {
        if let Err(failure) = add_to_list(list, outputs) {
            warn("listed", &failure.message);
        }
        let left = deadline.saturating_duration_since(Instant::now());
        match upload {
            Ok(complaint) => complaint.recv_timeout(left).unwrap_or_default(),
            Err(error) => error.to_string(),
        }
    });
    if !complaint.trim().is_empty() {
        warn("uploaded", complaint.trim());
    }
}

/// A large file takes longer than a step may wait, so the upload is a process that can outlast the
/// step. It holds none of the step's pipes, for whose end a build tool would wait.
///
/// What it complains of arrives once it has ended.
fn start_upload(options: &Options, outputs: &[PathBuf]) -> io::Result<Receiver<String>> {
    let mut upload = Command::new(std::env::current_exe()?)
        .args(["upload", "--behind-a-step"])
        .args(options.query.connection.arguments())
        .arg("--")
        // A name such as `-` must stay a file's.
        .args(outputs.iter().map(|path| Path::new(".").join(path)))
        .env_remove("SUBTARGET_DIGESTS")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut complaint = String::new();
        if let Some(mut stdout) = upload.stdout.take() {
            let _ = stdout.read_to_string(&mut complaint);
        }
        if let Some(status) = upload.wait().ok().filter(|status| !status.success()) {
            complaint = format!("the upload ended with {status}");
        }
        let _ = sender.send(complaint);
    })?;
    Ok(receiver)
}

/// The lines are written even if the upload fails, or an older line would stand for the new file.
fn add_to_list(list: &Path, outputs: &[PathBuf]) -> Result<()> {
    let mut lines = Vec::new();
    for output in outputs {
        let path = digest_list::path_in_list(list, output).in_file(list)?;
        let members = thin_archive_members(output, &DigestList::default())?.unwrap_or_default();
        let members = members.iter().map(|it| (&it.path, Some(output.as_path())));
        for (file, thin_archive) in [(output, None)].into_iter().chain(members) {
            let line = Line::new(digest_of(file).in_file(file)?, file, thin_archive);
            let path = path.clone();
            lines.push(Line { path, ..line });
        }
    }
    digest_list::append(list, &lines).in_file(list)
}

fn digest_of(file: &Path) -> io::Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(File::open(file)?)?;
    Ok(Digest {
        hash: hasher.finalize().to_string(),
        size_bytes: hasher.count() as i64,
        function: digest::Function::Blake3.into(),
    })
}
