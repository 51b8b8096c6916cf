//! Asks the local compiler what a server cannot know: its defaults, and what `native` means.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use subtarget_proto::v1::Compiler;
use subtarget_rules::abi::{FEATURE_STATES, target_options};

use crate::driver::{Driver, DryRun};
use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};
use crate::files::is_pipe;
use crate::program::{base_name, major};
use crate::{response_file, wrappers};

/// The options that choose a driver's configuration, and so its defaults.
const CONFIGURING: [&str; 7] = [
    "-B",
    "--config",
    "--gcc-toolchain",
    "--no-default-config",
    "--specs",
    "--sysroot",
    "-specs",
];

/// A command that compiles.
pub struct CompileCommand {
    program: OsString,
    arguments: Vec<String>,
    environment: Environment,
}

/// A command as a request describes it.
pub struct Described {
    pub compiler: Compiler,
    /// The release of LLVM that the compiler is built on.
    pub llvm_release: Option<u32>,
}

fn texts(words: &[Vec<u8>]) -> Vec<String> {
    words
        .iter()
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

impl CompileCommand {
    /// Sees through wrappers, and reads response files.
    pub fn new(words: &[OsString]) -> Result<Self> {
        let unwrapped = wrappers::unwrap(words);
        let Some((program, arguments)) = unwrapped.words.split_first() else {
            return Err(Error::new(
                ErrorKind::Rejected,
                "the command names no compiler",
            ));
        };
        Ok(Self {
            program: program.clone(),
            arguments: texts(&response_file::expand(
                arguments.iter().cloned().map(OsString::into_vec),
            )?),
            environment: unwrapped.environment,
        })
    }

    fn is_rustc(&self) -> bool {
        base_name(&self.program) == "rustc"
    }

    /// The command alone, for a compiler whose default target is `triple`.
    pub fn as_written(&self, triple: &str) -> Described {
        let program = Path::new(&self.program).file_name().unwrap_or_default();
        let options = match self.is_rustc() {
            true => self.arguments.clone(),
            false => target_options(&self.arguments),
        };
        Described {
            compiler: Compiler {
                triple: triple.to_owned(),
                command: [program.to_string_lossy().into_owned()]
                    .into_iter()
                    .chain(options)
                    .collect(),
                expansion: Vec::new(),
            },
            llvm_release: None,
        }
    }

    /// With all that the compiler will say. One that is absent, or rejects a flag, says less.
    pub fn as_expanded(&self) -> Described {
        let mut described = self.as_written("");
        if self.is_rustc() {
            self.ask_rustc(&mut described);
        } else {
            self.ask_driver(&mut described);
        }
        described
    }

    fn ask_driver(&self, described: &mut Described) {
        let dry_run = |options: &[String]| {
            let mut driver = self.environment.ask(&self.program);
            let output = driver
                .args(options)
                .args(["-###", "-E", "-x", "c", "/dev/null"])
                .output()
                .ok()?;
            let run = DryRun::parse(&output.stderr).ok()?;
            let is_accepted = output.status.success() && run.errors().next().is_none();
            Some(run).filter(|_| is_accepted)
        };
        let compiler = &mut described.compiler;
        let configuration = self.configuration();
        let options = [&configuration, &compiler.command[1..]].concat();
        let expanded = dry_run(&options);
        // Clang prints "(in-process)" as if it were a job.
        let job = (expanded.iter().flat_map(|run| &run.jobs)).find(|job| job.len() > 1);
        compiler.expansion = job
            .map(|job| target_options(&texts(job)))
            .unwrap_or_default();
        if let Some(run) = expanded.or_else(|| dry_run(&configuration)) {
            compiler.triple = run.target();
            described.llvm_release = run.version_of("clang").and_then(major);
            let is_x86 = compiler.triple.starts_with("x86_64") || compiler.triple.contains("86-");
            if is_x86 && run.version_of("gcc").is_some() && !compiler.expansion.is_empty() {
                compiler
                    .expansion
                    .extend(self.ask_gcc_for_features(&options));
            }
        }
    }

    /// GCC's processors and implications are not quite LLVM's, and differ between its releases.
    fn ask_gcc_for_features(&self, options: &[String]) -> Option<String> {
        let mut gcc = self.environment.ask(&self.program);
        let output = gcc
            .args(options)
            .args(["-Q", "--help=target"])
            .output()
            .ok()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let states = printed.lines().filter_map(|line| {
            let (name, state) = line.strip_prefix("  -m")?.split_once(char::is_whitespace)?;
            match state.trim() {
                "[enabled]" => Some(format!("+{name}")),
                "[disabled]" => Some(format!("-{name}")),
                _ => None,
            }
        });
        Some(format!(
            "{FEATURE_STATES}{}",
            Vec::from_iter(states).join(",")
        ))
    }

    /// A pipe is left for the real command to read.
    fn configuration(&self) -> Vec<String> {
        let mut chosen = Vec::new();
        let mut words = self.arguments.iter();
        while let Some(word) = words.next() {
            let Some(rest) = CONFIGURING
                .iter()
                .find_map(|option| word.strip_prefix(option))
            else {
                continue;
            };
            let value = (rest.is_empty() && !word.starts_with("--no-"))
                .then(|| words.next())
                .flatten();
            let file = value.map_or(rest.trim_start_matches('='), String::as_str);
            if !is_pipe(&self.environment.path(file.as_bytes())) {
                chosen.extend([Some(word), value].into_iter().flatten().cloned());
            }
        }
        chosen
    }

    fn ask_rustc(&self, described: &mut Described) {
        let ask = |options: &[&str]| {
            let mut rustc = self.environment.ask(&self.program);
            // rustup takes a toolchain first, and only this variable makes unstable features show.
            rustc.args(self.arguments.first().filter(|word| word.starts_with('+')));
            let output = rustc.env("RUSTC_BOOTSTRAP", "1").args(options).output();
            output
                .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
                .unwrap_or_default()
        };
        let after = |text: &str, label| {
            Some(
                text.split_once(label)?
                    .1
                    .split(['\n', ')'])
                    .next()?
                    .to_owned(),
            )
        };
        let version = ask(&["-vV"]);
        described.compiler.triple = after(&version, "host: ").unwrap_or_default();
        described.llvm_release =
            after(&version, "LLVM version: ").and_then(|version| major(&version));
        if !self
            .arguments
            .iter()
            .any(|word| word.ends_with("cpu=native"))
        {
            return;
        }
        let Some(cpu) = after(&ask(&["--print=target-cpus"]), "(currently ") else {
            return;
        };
        let [host, model] = ["native", &cpu].map(|cpu| {
            let printed = ask(&["--print=cfg", &format!("-Ctarget-cpu={cpu}")]);
            let names = printed
                .lines()
                .filter_map(|line| line.strip_prefix("target_feature="));
            BTreeSet::from_iter(names.map(|name| name.trim_matches('"').to_owned()))
        });
        // A virtual machine may hide features of its processor.
        let flags = model.difference(&host).map(|name| format!("-{name}"));
        let flags =
            Vec::from_iter(flags.chain(host.difference(&model).map(|name| format!("+{name}"))));
        described.compiler.expansion = vec![
            format!("-Ctarget-cpu={cpu}"),
            format!("-Ctarget-feature={}", flags.join(",")),
        ];
    }
}

impl Driver {
    /// The flags that a baseline may bind; `None` where the command has neither sources nor flags.
    pub fn compiler(&self) -> Option<Compiler> {
        let command = CompileCommand {
            program: self.program.clone(),
            arguments: texts(&self.arguments),
            environment: self.environment.clone(),
        };
        let written = command.as_written(&self.triple).compiler;
        let has =
            |is_wanted: fn(&str) -> bool| written.command[1..].iter().any(|word| is_wanted(word));
        // Most links repeat the flags of their objects and generate nothing, so the driver is spared.
        if self.compiles || has(|word| word.contains("=native")) {
            return Some(command.as_expanded().compiler);
        }
        has(|word| word.starts_with("-m")).then_some(written)
    }
}
