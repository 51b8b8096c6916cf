//! Asks a compiler driver, through `-###`, what it would give the linker.

mod condensed;
mod dry_run;

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;

use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};
use crate::files::Files;
use crate::linker::Linker;
use crate::nesting::as_path;
use crate::program::{Program, base_name};
use crate::response_file::{self, Expanded};
use condensed::Condensed;
pub use dry_run::DryRun;
use dry_run::Job;

/// The suffixes of the files that drivers compile.
const SOURCE_SUFFIXES: &str = "c i cc cp cpp cxx c++ C CPP ii m mm s S sx f F f90 F90 d go cu hip";

/// A compiler driver's command that links.
#[derive(Clone, Default)]
pub struct Driver {
    pub program: OsString,
    /// The arguments, with response files expanded.
    pub arguments: Vec<Vec<u8>>,
    pub environment: Environment,
    /// Whether it compiles something first, whose code is in no file yet.
    pub compiles: bool,
    /// Those sources, as far as their suffixes show.
    pub sources: Vec<PathBuf>,
    /// What it builds for.
    pub(crate) triple: String,
    pub(crate) gcc_version: Option<String>,
    pub(crate) clang_version: Option<String>,
}

/// What the linker is given, once any driver has had its say.
#[derive(Default)]
pub(crate) struct Invocation {
    pub(crate) arguments: Vec<Vec<u8>>,
    pub(crate) linker: Option<Linker>,
    pub(crate) driver: Option<Driver>,
    /// The files that would first be compiled, each with the bitcode or IR text that stands in for it.
    pub(crate) unbuilt: HashMap<Vec<u8>, Option<Vec<u8>>>,
    /// The arguments that the driver adds of its own accord.
    pub(crate) added: HashSet<Vec<u8>>,
    /// The driver's response files that are pipes, and were left for it.
    pub(crate) unread: Vec<PathBuf>,
}

/// `None` where the command links nothing.
pub(crate) fn invocation(
    program: &OsStr,
    arguments: Vec<Vec<u8>>,
    files: &Files<'_>,
) -> Result<Option<Invocation>> {
    let Expanded {
        arguments: expanded,
        mut unread,
    } = response_file::expand_for_link(arguments, files)?;
    if only_compiles(&expanded) {
        return Ok(None);
    }
    let mut invocation = Invocation::default();
    let asked = for_a_dry_run(&expanded, files, &mut unread);
    // Starting mold takes longer than the dry run, so the two overlap where the command names it.
    let mold = OsStr::new("ld.mold");
    let names_mold = last_value(&expanded, "-fuse-ld=").is_some_and(|name| name == "mold");
    let environment = files.environment;
    let (run, mold) = thread::scope(|scope| {
        let identify = || Linker::identify(mold, environment);
        let asking = names_mold.then(|| thread::Builder::new().spawn_scoped(scope, identify));
        let run = dry_run(program, &asked, files);
        (run, asking.and_then(|it| it.ok()?.join().ok()?))
    });
    let mut run = run?;
    let mut driver = Driver {
        program: program.to_owned(),
        environment: files.environment.clone(),
        triple: run.target(),
        clang_version: run.version_of("clang").map(str::to_owned),
        ..Driver::default()
    };
    let mut link = invocation.take_link_job(&mut run);
    // For a target whose linker it does not know, clang hands the link to gcc.
    if let Some((program, arguments)) = link.split_first()
        && Program::named(OsStr::from_bytes(program)) == Some(Program::Driver)
    {
        run = dry_run(OsStr::from_bytes(program), arguments, files)?;
        link = invocation.take_link_job(&mut run);
    }
    let Some((program, arguments)) = link.split_first() else {
        return Ok(None);
    };
    let linker = linker_name(
        OsStr::from_bytes(program),
        arguments,
        &expanded,
        &run,
        files.environment,
    );
    let mold = mold.filter(|mold| mold.runs_as(&linker, environment));
    invocation.linker = mold.or_else(|| Linker::identify(&linker, environment));
    invocation.added = added(arguments, &expanded);
    invocation.arguments = arguments.to_vec();
    // collect2 keeps these options to itself.
    let own_options = [&b"-fuse-ld="[..], b"-flto", b"-fno-lto"];
    (invocation.arguments).retain(|word| !own_options.iter().any(|own| word.starts_with(own)));
    invocation.unread = unread;

    let unbuilt = |word| invocation.unbuilt.get(word).is_some_and(Option::is_none);
    driver.compiles = arguments.iter().any(unbuilt);
    if driver.compiles {
        driver.sources = sources(&expanded)
            .map(|name| files.environment.path(name))
            .collect();
    }
    driver.gcc_version = run.version_of("gcc").map(str::to_owned);
    driver.arguments = expanded;
    invocation.driver = Some(driver);
    Ok(Some(invocation))
}

/// Each argument with the one before it.
pub(crate) fn with_previous(arguments: &[Vec<u8>]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let arguments = arguments.iter().map(Vec::as_slice);
    std::iter::once(&b""[..])
        .chain(arguments.clone())
        .zip(arguments)
}

/// Whether the argument after this one is its value, and neither an input nor the driver's option.
pub(crate) fn takes_value(option: &[u8]) -> bool {
    option.starts_with(b"-X")
        || matches!(
            option,
            b"-o" | b"--for-linker" | b"-mllvm" | b"-include" | b"-T" | b"-MF" | b"-MT" | b"-MQ"
        )
}

/// This spares the commonest commands of a build a second start of the driver.
fn only_compiles(arguments: &[Vec<u8>]) -> bool {
    with_previous(arguments).any(|(previous, word)| {
        matches!(word, b"-c" | b"-S" | b"-E" | b"-###") && !takes_value(previous)
    })
}

fn sources(arguments: &[Vec<u8>]) -> impl Iterator<Item = &[u8]> {
    let is_source = |word: &[u8]| {
        let suffix = as_path(word).extension().unwrap_or_default();
        !word.starts_with(b"-") && SOURCE_SUFFIXES.split(' ').any(|known| suffix == known)
    };
    with_previous(arguments).filter_map(move |(previous, word)| {
        (is_source(word) && !takes_value(previous)).then_some(word)
    })
}

/// Leaves out the pipes that even a dry run would read, and hides absent inputs, which clang refuses.
fn for_a_dry_run(
    arguments: &[Vec<u8>],
    files: &Files<'_>,
    unread: &mut Vec<PathBuf>,
) -> Vec<Vec<u8>> {
    let mut asked = Vec::with_capacity(arguments.len());
    for (previous, word) in with_previous(arguments) {
        let is_separate = matches!(previous, b"-specs" | b"--specs" | b"--config");
        let is_joined = [&b"-specs="[..], b"--specs=", b"--config=", b"-f"]
            .iter()
            .any(|option| word.starts_with(option));
        let value = word.splitn(2, |&byte| byte == b'=').last().unwrap_or(word);
        let path = files.environment.path(if is_joined { value } else { word });
        if (is_separate || is_joined) && files.must_leave(&path) {
            asked.truncate(asked.len() - usize::from(is_separate));
            unread.push(path);
            continue;
        }
        if !word.starts_with(b"-") && !takes_value(previous) && files.stand_ins.has(&path) {
            asked.push(b"-Xlinker".to_vec());
        }
        asked.push(word.to_vec());
    }
    asked
}

impl Invocation {
    /// Returns the job that links, or an empty one, and adds the others' outputs to `unbuilt`.
    fn take_link_job(&mut self, run: &mut DryRun) -> Job {
        let mut link = Job::new();
        for job in std::mem::take(&mut run.jobs) {
            if is_link(&job) {
                link = job;
            } else if let Some(output) = job.iter().skip_while(|word| *word != b"-o").nth(1) {
                let source = self.ir_source(&job);
                self.unbuilt.insert(output.clone(), source);
            }
        }
        link
    }

    /// The bitcode or IR text that a job compiles, directly or through earlier jobs.
    fn ir_source(&self, job: &Job) -> Option<Vec<u8>> {
        let [.., option, language, input] = job.as_slice() else {
            return None;
        };
        match self.unbuilt.get(input) {
            Some(source) => source.clone(),
            // A pipe must be left for the compiler to read.
            None => (option == b"-x" && language == b"ir" && as_path(input).is_file())
                .then(|| input.clone()),
        }
    }
}

/// `--ld-path` can give a linker any name, so it is the other jobs that are recognised.
fn is_link(job: &Job) -> bool {
    let [program, first, ..] = job.as_slice() else {
        return false;
    };
    Program::named(OsStr::from_bytes(program)) != Some(Program::Tool)
        && !matches!(first.as_slice(), b"-cc1" | b"-cc1as" | b"-fc1")
}

/// The words of `-Wl,LIST`, or else the argument itself.
pub(crate) fn for_the_linker(argument: &[u8]) -> Vec<&[u8]> {
    let list = (argument.strip_prefix(b"-Wl,")).or(argument.strip_prefix(b"--for-linker="));
    list.map_or(vec![argument], |it| {
        it.split(|&byte| byte == b',').collect()
    })
}

/// The words of the link job that are no part of what the user wrote.
fn added(job: &[Vec<u8>], arguments: &[Vec<u8>]) -> HashSet<Vec<u8>> {
    let mut written: HashSet<&[u8]> = arguments.iter().map(Vec::as_slice).collect();
    written.extend(arguments.iter().flat_map(|it| for_the_linker(it)));
    // A driver joins `-l NAME` into one word.
    let libraries = with_previous(arguments).filter(|(previous, _)| *previous == b"-l");
    let libraries = Vec::from_iter(libraries.map(|(option, name)| [option, name].concat()));
    written.extend(libraries.iter().map(Vec::as_slice));
    job.iter()
        .filter(|word| !written.contains(word.as_slice()))
        .cloned()
        .collect()
}

fn last_value<'a>(arguments: &'a [Vec<u8>], option: &str) -> Option<&'a OsStr> {
    let mut arguments = arguments.iter().rev();
    let value = arguments.find_map(|argument| argument.strip_prefix(option.as_bytes()));
    value.map(OsStr::from_bytes)
}

/// The linker that a job starts. It need not be installed.
fn linker_name(
    program: &OsStr,
    job: &[Vec<u8>],
    written: &[Vec<u8>],
    run: &DryRun,
    environment: &Environment,
) -> OsString {
    if base_name(program) == "collect2" {
        return behind_collect2(last_value(job, "-fuse-ld="), run, environment);
    }
    // Where clang lacks the linker that was asked for, its job shows another.
    let asked_for = last_value(written, "--ld-path=").or(last_value(written, "-fuse-ld="));
    let lacking = asked_for.filter(|_| run.errors().next().is_some());
    lacking
        .or(last_value(job, "--linker-path="))
        .unwrap_or(program)
        .to_owned()
}

/// collect2 looks in the compiler's own folders, those of `-B` first, and then in `PATH`.
fn behind_collect2(choice: Option<&OsStr>, run: &DryRun, environment: &Environment) -> OsString {
    let mut name = OsString::from("ld");
    if let Some(choice) = choice {
        name.extend([".".as_ref(), choice]);
    } else if let Some(configured) = run
        .configured("--with-ld=")
        .filter(|path| Path::new(path).is_file())
    {
        return configured.into();
    }
    let folders = run.remark("COMPILER_PATH=").unwrap_or_default();
    let names = ["real-ld".as_ref(), "collect-ld".as_ref(), name.as_os_str()];
    let own = names
        .into_iter()
        .find_map(|name| environment.find_in(folders, name));
    if let Some(own) = own.and_then(|path| std::path::absolute(path).ok()) {
        return own.into();
    }
    match run
        .configured("--target=")
        .filter(|&target| run.configured("--host=") != Some(target))
    {
        Some(target) => [target.as_ref(), name.as_os_str()].join("-".as_ref()),
        None => name,
    }
}

fn dry_run(driver: &OsStr, arguments: &[Vec<u8>], files: &Files<'_>) -> Result<DryRun> {
    let name = driver.display();
    let ask = |arguments: &[Vec<u8>]| {
        let arguments = arguments.iter().map(|argument| OsStr::from_bytes(argument));
        files
            .environment
            .ask(driver)
            .arg("-###")
            .args(arguments)
            .output()
    };
    let mut condensed = Condensed::default();
    let output = match ask(arguments) {
        Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
            condensed = Condensed::new(arguments);
            ask(&condensed.arguments)
        }
        output => output,
    };
    let output = output.map_err(|error| {
        let kind = match error.kind() {
            io::ErrorKind::ArgumentListTooLong => ErrorKind::OverLimit,
            _ => ErrorKind::Rejected,
        };
        Error::new(kind, format_args!("cannot run {name}: {error}"))
    })?;
    let mut run = DryRun::parse(&output.stderr).map_err(|error| {
        Error::new(
            ErrorKind::Unreadable,
            format_args!("cannot read what `{name} -###` prints: {error}"),
        )
    })?;
    let errors = Vec::from_iter(run.errors());
    let lacks_only_the_linker =
        matches!(&errors[..], [error] if error.contains("invalid linker name"));
    // Older clangs end a dry run with 0 whatever they find wrong.
    let is_rejected = !output.status.success() || !errors.is_empty();
    if is_rejected && (files.will_run || !lacks_only_the_linker) {
        let failure = Error::new(
            ErrorKind::Rejected,
            format_args!("{name} rejects the command"),
        );
        return Err(errors.into_iter().fold(failure, Error::note));
    }
    run.jobs = run
        .jobs
        .into_iter()
        .map(|job| condensed.restore(job))
        .collect();
    Ok(run)
}
