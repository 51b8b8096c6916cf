//! The soak's workers, which check links of real objects that the server has never seen.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::process::{run, stdout};
use crate::subtarget::Subtarget;

const WORKERS: usize = 4;
const OBJECTS_PER_LINK: usize = 64;

/// One link: some members of this machine's C library as loose objects, and then the library.
pub(super) struct Worker<'a> {
    subtarget: &'a Subtarget,
    /// Each object's path, and its bytes as the compiler wrote them.
    objects: Vec<(PathBuf, Vec<u8>)>,
    library: PathBuf,
    in_process: Value,
    rounds: AtomicU64,
}

/// The workers, and the folder that holds their objects.
pub(super) fn workers(subtarget: &Subtarget) -> Result<(Vec<Worker<'_>>, TempDir)> {
    let found = stdout(Command::new("cc").arg("-print-file-name=libc.a"))?;
    let library = fs::canonicalize(found.trim()).context("the soak needs libc.a")?;
    let folder = tempfile::tempdir()?;
    run(Command::new("ar")
        .arg("x")
        .arg(&library)
        .current_dir(&folder))?;
    let mut paths = Vec::new();
    for entry in fs::read_dir(&folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    fastrand::Rng::with_seed(1).shuffle(&mut paths);
    let links = paths.chunks(OBJECTS_PER_LINK).take(WORKERS);
    let workers = links.map(|paths| Worker::new(subtarget, paths, &library));
    Ok((workers.collect::<Result<_>>()?, folder))
}

impl<'a> Worker<'a> {
    fn new(subtarget: &'a Subtarget, paths: &[PathBuf], library: &Path) -> Result<Self> {
        let objects = paths.iter().map(|path| Ok((path.clone(), fs::read(path)?)));
        let mut worker = Self {
            subtarget,
            objects: objects.collect::<Result<_>>()?,
            library: library.to_owned(),
            in_process: Value::Null,
            rounds: AtomicU64::new(0),
        };
        worker.in_process = worker.check(&[])?.0;
        Ok(worker)
    }

    /// Bytes after an ELF file's last section give it a new digest and leave its meaning alone.
    pub(super) fn rebuild_and_check(&self, server: &str) -> Result<()> {
        let round = self.rounds.fetch_add(1, Ordering::Relaxed).to_le_bytes();
        for (path, bytes) in &self.objects {
            fs::write(path, [bytes, &round[..]].concat())?;
        }
        let (served, cache) = self.check(&["--server", server])?;
        let is_hit = cache.context("the server did not answer")?["hit"] == true;
        ensure!(!is_hit, "a new link was a cache hit");
        ensure!(
            served == self.in_process,
            "the server judged a link wrongly"
        );
        Ok(())
    }

    pub(super) fn objects_sent(&self) -> u64 {
        self.rounds.load(Ordering::Relaxed) * self.objects.len() as u64
    }

    /// The verdict, and apart from it its field `cache`.
    fn check(&self, options: &[&str]) -> Result<(Value, Option<Value>)> {
        let words = [&["check", "--json"], options, &["--", "ld.lld", "-r"]].concat();
        let files = self.objects.iter().map(|(path, _)| path);
        let mut command = self.subtarget.command(&words, files.chain([&self.library]));
        let output = command.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let has_verdict = matches!(output.status.code(), Some(0 | 1));
        ensure!(has_verdict, "a link got no verdict: {complaint}");
        let mut verdict: Map<_, _> = serde_json::from_slice(&output.stdout)?;
        let cache = verdict.remove("cache");
        Ok((verdict.into(), cache))
    }
}
