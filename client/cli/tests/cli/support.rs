use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_subtarget");

pub(crate) fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

/// A new folder with copies of the examples.
pub(crate) fn workspace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for source in [examples(), examples().join("link")] {
        for entry in source.read_dir().unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
            }
        }
    }
    folder
}

/// A command to run in `folder`, with the binary on its path and none of the caller's settings.
pub(crate) fn command(folder: impl AsRef<Path>, line: &str) -> Command {
    let words = shlex::split(line).unwrap();
    let mut command = Command::new(if words[0] == "subtarget" {
        BINARY
    } else {
        &words[0]
    });
    let path = std::env::var("PATH").unwrap_or_default();
    let path = format!("{}:{path}", Path::new(BINARY).parent().unwrap().display());
    command
        .args(&words[1..])
        .current_dir(folder)
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .env("PATH", path);
    let is_setting = |name: &OsStr| {
        ["SUBTARGET_", "CLICOLOR", "NO_COLOR"]
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(name)) {
        command.env_remove(name);
    }
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub(crate) fn run(folder: impl AsRef<Path>, line: &str) -> Run {
    feed(&mut command(folder, line), b"")
}

pub(crate) fn feed(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Run {
        command: format!("{:?}", command.get_args()),
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    command: String,
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    /// Asserts the exit status, and that each of `parts` was printed on either stream.
    #[track_caller]
    pub(crate) fn expect(self, status: i32, parts: &[&str]) -> Self {
        let printed = format!("{}\n{}{}", self.command, self.stdout, self.stderr);
        assert_eq!(self.status, Some(status), "{printed}");
        for part in parts {
            assert!(
                self.stdout.contains(part) || self.stderr.contains(part),
                "no {part:?} from {printed}"
            );
        }
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// `subtarget serve` on loopback, until it is dropped.
pub(crate) struct Server {
    process: Child,
    pub(crate) address: String,
}

impl Server {
    pub(crate) fn start(folder: impl AsRef<Path>, options: &str) -> Self {
        let line = format!(
            "subtarget serve --listen 127.0.0.1:0 --data-dir store --log-format json {options}"
        );
        let mut process = command(folder, &line).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let mut server = Self {
            process,
            address: String::new(),
        };
        let first: Value = serde_json::from_str(&log.next().unwrap()).unwrap();
        server.address = first["address"]
            .as_str()
            .unwrap_or_else(|| panic!("{first}"))
            .to_owned();
        std::thread::spawn(move || log.count());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
