//! Asks a compiler driver, through `-###`, what it would give the linker.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output, Stdio};

use crate::error::{Error, Result};
use crate::nesting::as_path;
use crate::program::{Program, base_name, llvm_release};
use crate::response_file;
use crate::search::Linker;

/// What the linker is given, once any driver has had its say.
#[derive(Default)]
pub(crate) struct Invocation {
    pub(crate) arguments: Vec<Vec<u8>>,
    pub(crate) linker: Linker,
    pub(crate) unbuilt: Unbuilt,
    /// The LLVM release of the linker, or else of the driver.
    pub(crate) release: Option<u32>,
}

/// The files that a command would first compile, which do not exist yet, each with the bitcode or
/// IR text that can stand in for it.
pub(crate) type Unbuilt = HashMap<Vec<u8>, Option<Vec<u8>>>;

/// A program and its arguments.
type Job = Vec<Vec<u8>>;

/// The invocation has no arguments where the command does not link.
pub(crate) fn invocation(driver: &OsStr, arguments: Vec<Vec<u8>>) -> Result<Invocation> {
    let driver_release = llvm_release(driver);
    let mut driver = driver.to_owned();
    let mut unbuilt = Unbuilt::new();
    let mut link = link_job(&driver, arguments, &mut unbuilt)?;
    // For a target whose linker it does not know, clang hands the link to gcc.
    if let Some((program, arguments)) = link.split_first()
        && Program::named(OsStr::from_bytes(program)) == Some(Program::Driver)
    {
        driver = OsStr::from_bytes(program).to_owned();
        link = link_job(&driver, arguments.to_vec(), &mut unbuilt)?;
    }
    if link.is_empty() {
        return Ok(Invocation::default());
    }

    let program = link.remove(0);
    let program = OsStr::from_bytes(&program);
    let choice = link
        .iter()
        .rev()
        .find_map(|argument| argument.strip_prefix(b"-fuse-ld="));
    let linker = match (base_name(program), choice) {
        ("collect2", None | Some(b"bfd")) => Linker::GnuBehind(driver),
        _ => Linker::named(program),
    };
    Ok(Invocation {
        arguments: link,
        linker,
        unbuilt,
        release: llvm_release(program).or(driver_release),
    })
}

/// Returns the job that links, or an empty one, and adds the others' outputs to `unbuilt`.
fn link_job(driver: &OsStr, arguments: Vec<Vec<u8>>, unbuilt: &mut Unbuilt) -> Result<Job> {
    let mut link = Job::new();
    for job in jobs(driver, arguments)? {
        if is_link(&job) {
            link = job;
        } else if let Some(output) = job.iter().skip_while(|word| *word != b"-o").nth(1) {
            let source = ir_source(&job, unbuilt);
            unbuilt.insert(output.clone(), source);
        }
    }
    Ok(link)
}

/// The bitcode or IR text that a job compiles, directly or through earlier jobs.
fn ir_source(job: &Job, unbuilt: &Unbuilt) -> Option<Vec<u8>> {
    let [.., option, language, input] = job.as_slice() else {
        return None;
    };
    match unbuilt.get(input) {
        Some(source) => source.clone(),
        // A pipe must be left for the compiler to read.
        None => (option == b"-x" && language == b"ir" && as_path(input).is_file())
            .then(|| input.clone()),
    }
}

/// `--ld-path` can give a linker any name, so it is the other jobs that are recognised.
fn is_link(job: &Job) -> bool {
    let [program, first, ..] = job.as_slice() else {
        return false;
    };
    let name = base_name(OsStr::from_bytes(program));
    let is_other = name.starts_with("cc1")
        || matches!(
            name,
            "as" | "f951" | "d21" | "go1" | "lto1" | "objcopy" | "dsymutil" | "ar"
        )
        || matches!(first.as_slice(), b"-cc1" | b"-cc1as" | b"-fc1");
    !is_other
}

fn jobs(driver: &OsStr, arguments: Vec<Vec<u8>>) -> Result<Vec<Job>> {
    let name = driver.display();
    // Given a response file, gcc passes on a temporary one and deletes it before it can be read.
    let output = match dry_run(driver, &response_file::expand(arguments.clone())?) {
        Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
            dry_run(driver, &arguments)
        }
        output => output,
    };
    let output = output.map_err(|error| Error::new(format_args!("cannot run {name}: {error}")))?;

    let lines = output.stderr.split(|&byte| byte == b'\n');
    let (jobs, remarks): (Vec<&[u8]>, _) = lines.partition(|line| line.starts_with(b" "));
    if !output.status.success() {
        let error = Error::new(format_args!("`{name} -###` failed with {}", output.status));
        let remarks = remarks.into_iter().map(String::from_utf8_lossy);
        return Err(remarks
            .filter(|remark| remark.contains("error:"))
            .fold(error, Error::note));
    }
    let unreadable = |error| {
        Error::new(format_args!(
            "cannot read what `{name} -###` prints: {error}"
        ))
    };
    jobs.into_iter()
        .map(|job| response_file::split(job).map_err(unreadable))
        .collect()
}

fn dry_run(driver: &OsStr, arguments: &[Vec<u8>]) -> io::Result<Output> {
    Command::new(driver)
        .arg("-###")
        .args(arguments.iter().map(|argument| OsStr::from_bytes(argument)))
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()
}
