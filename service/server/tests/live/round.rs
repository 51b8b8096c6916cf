//! One random case: its generator, its folder, and the commands that it has run there.

use std::fmt::Debug;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use fastrand::Rng;
use object::{Object, ObjectSection};
use subtarget_proto::{Query, v1};
use tempfile::TempDir;

const RELEASES: [u32; 5] = [22, 19, 21, 20, 18];
/// The first of the releases are Debian's.
const DEBIAN_RELEASES: usize = 2;
const DEFAULT_ROUNDS: u64 = 10;
const MOST_FAILURES: usize = 400;

/// Whether the tool accepted the case, or how subtarget disagrees with it.
pub(crate) type Outcome = Result<bool, String>;

/// Plays each round with each release. Round `n` has the seed `SEED + n`, so it can be run alone.
pub(crate) fn play(compare: impl Fn(&mut Round) -> Outcome) {
    let test = thread::current().name().unwrap_or_default().to_owned();
    let first = setting("SUBTARGET_LIVE_SEED").unwrap_or(1);
    let rounds = setting("SUBTARGET_LIVE_ROUNDS").unwrap_or(DEFAULT_ROUNDS);
    println!("{test}: seed {first}, {rounds} rounds");
    let releases = match env::var_os("SUBTARGET_LIVE_ALL_RELEASES") {
        Some(_) => &RELEASES,
        None => &RELEASES[..DEBIAN_RELEASES],
    };
    let (mut accepted, mut refused, mut failures) = (0, 0, Vec::new());
    for seed in (0..rounds).map(|round| first.wrapping_add(round)) {
        for &release in releases {
            let mut round = Round::new(seed, release);
            match compare(&mut round) {
                Ok(true) => accepted += 1,
                Ok(false) => refused += 1,
                Err(difference) => failures.push(round.report(&test, seed, &difference)),
            }
        }
        if failures.len() >= MOST_FAILURES {
            break;
        }
    }
    println!("{test}: agreed on {accepted} accepted and {refused} refused cases");
    assert!(
        failures.is_empty(),
        "{} cases differ\n\n{}",
        failures.len(),
        failures.join("\n\n")
    );
    // Agreement would mean little if the tools refused everything, say for a bad option.
    assert!(rounds < DEFAULT_ROUNDS || accepted > refused / 2);
}

fn setting(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some(
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} is {value}")),
    )
}

pub(crate) fn same<T: PartialEq + Debug>(what: &str, ours: T, theirs: T) -> Result<(), String> {
    if ours == theirs {
        return Ok(());
    }
    Err(format!(
        "{what} differs\n  subtarget: {ours:?}\n  toolchain: {theirs:?}"
    ))
}

pub(crate) struct Round {
    pub(crate) rng: Rng,
    pub(crate) release: u32,
    folder: TempDir,
    transcript: Vec<String>,
}

pub(crate) struct Ran {
    pub(crate) ok: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// The outcome of a tool that only prepares the case.
    pub(crate) fn prepared(self) -> Result<(), String> {
        self.ok
            .then_some(())
            .ok_or("an input cannot be built".into())
    }
}

impl Round {
    fn new(seed: u64, release: u32) -> Self {
        Self {
            rng: Rng::with_seed(seed.wrapping_mul(100).wrapping_add(release.into())),
            release,
            folder: TempDir::with_prefix("subtarget-live-").unwrap(),
            transcript: Vec::new(),
        }
    }

    pub(crate) fn toolchain(&self) -> String {
        format!("llvm-{}", self.release)
    }

    pub(crate) fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Up to `most` different ones, in any order.
    pub(crate) fn pick_some<T: Clone>(&mut self, choices: &[T], most: usize) -> Vec<T> {
        let mut picked = choices.to_vec();
        self.rng.shuffle(&mut picked);
        picked.truncate(self.rng.usize(..=most));
        picked
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    /// Runs a tool of this round's release. No word of `line` may hold a space.
    pub(crate) fn run(&mut self, line: &str) -> Ran {
        let (tool, arguments) = line.split_once(' ').unwrap();
        self.run_program(&format!("{tool}-{} {arguments}", self.release))
    }

    /// Runs a program by its own name.
    pub(crate) fn run_program(&mut self, line: &str) -> Ran {
        let (program, arguments) = line.split_once(' ').unwrap();
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .output()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        self.transcript.push(format!("{program} {arguments}"));
        let complaints = stderr.lines().take(3).map(|line| format!("# {line}"));
        self.transcript.extend(complaints);
        Ran {
            ok: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr,
        }
    }

    /// Runs a tool that only prepares the case.
    pub(crate) fn prepare(&mut self, line: &str) -> Result<(), String> {
        self.run(line).prepared()
    }

    /// Links into the file `out`, and forgives what subtarget does not judge.
    pub(crate) fn link(&mut self, arguments: &str) -> Ran {
        let forgiving = "-e 0 --unresolved-symbols=ignore-all --allow-multiple-definition";
        let line = format!("ld.lld --threads=1 {forgiving} -o out {arguments}");
        self.run(&line)
    }

    /// Asks subtarget. The request's modules are `files`, in order.
    pub(crate) fn ask<Q: Query + Debug>(
        &mut self,
        request: Q,
        files: &[String],
    ) -> Result<Q::Response, String> {
        self.transcript.push(format!("# subtarget: {request:?}"));
        let in_folder = |name| self.folder.path().join(name);
        let paths: Vec<PathBuf> = files.iter().map(in_folder).collect();
        subtarget_server::answer_locally(request, &paths)
            .map_err(|status| format!("subtarget refuses the request: {}", status.message()))
    }

    pub(crate) fn elf(&self, name: &str) -> Elf {
        let bytes = self.read(name);
        let file = object::File::parse(&*bytes).unwrap();
        let object::FileFlags::Elf { e_flags, .. } = file.flags() else {
            panic!("{name} is not ELF");
        };
        let content = |name| Some((name, file.section_by_name(name)?.data().unwrap().to_vec()));
        let names = [".ARM.attributes", ".note.gnu.property", ".riscv.attributes"];
        Elf {
            flags: e_flags.0,
            sections: names.into_iter().filter_map(content).collect(),
        }
    }

    fn report(self, test: &str, seed: u64, difference: &str) -> String {
        format!(
            "{difference}\ncd {}\n{}\nTo repeat: SUBTARGET_LIVE_SEED={seed} SUBTARGET_LIVE_ROUNDS=1 \
             cargo test -p subtarget-server --test live -- --ignored --exact {test}",
            self.folder.keep().display(),
            self.transcript.join("\n")
        )
    }
}

/// A module that [`Round::ask`] reads from its file.
pub(crate) fn module(name: &str) -> v1::Module {
    v1::Module {
        name: name.to_owned(),
        source: None,
    }
}

/// What a tool wrote about the target.
pub(crate) struct Elf {
    pub(crate) flags: u32,
    /// Sorted by name.
    pub(crate) sections: Vec<(&'static str, Vec<u8>)>,
}

impl Elf {
    /// `Tag_RISCV_arch`, found without subtarget's own reader; empty where there is none.
    pub(crate) fn riscv_arch(&self) -> String {
        let arch = self.sections.iter().find_map(|(_, content)| {
            let tag = content.windows(3).position(|bytes| bytes == b"\x05rv")?;
            content[tag + 1..].split(|&byte| byte == 0).next()
        });
        String::from_utf8_lossy(arch.unwrap_or_default()).into_owned()
    }
}
