//! The `subtarget` command.

mod allowance;
mod commands;
mod connection;
mod digest_list;
mod failure;
mod file_pattern;
mod input;
mod output;
mod policy;
mod query;
mod serve;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{Arg, CommandFactory, FromArgMatches, Parser};

use commands::{
    abi, admin, attributes, check, decision, demangle, inline, inspect, kernels, library, merge,
    upload,
};
use failure::{Cause, Result, Verdict};

/// Decisions make many small allocations, and free them on other threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{}\ntoolchains: {}\nstore format: {}",
        env!("CARGO_PKG_VERSION"),
        subtarget_server::toolchains().join(", "),
        subtarget_server::STORE_FORMAT,
    )
});

const EPILOGUE: &str = "\
A FILE is bitcode, IR text, an ELF file or an archive; `-` is standard input. With --server,
sha256:HASH/SIZE or blake3:HASH/SIZE may stand for one, and so may a path that --digests lists.
@FILE reads arguments from a file.

Exit status: 0 no fault, 1 a fault, 2 bad usage or an input that cannot be judged, 3 no server.";

/// Says before the link whether objects and bitcode fit together, and which file is at fault
#[derive(Parser)]
#[command(name = "subtarget", version = VERSION.as_str(), after_help = EPILOGUE, defer = true)]
enum Command {
    /// Say whether a link command will link, and whether the result is sound
    Check(check::Options),
    /// Say what the linked program needs, and which file brought each feature
    Merge(merge::Options),
    /// Predict the e_flags and attribute sections that a linker writes
    Attributes(attributes::Options),
    /// Resolve a triple and features, or a compiler's command, to an ABI and a fingerprint
    Abi(abi::Options),
    /// Show what files say about their targets
    Inspect(inspect::Options),
    /// Explain vector-ABI names; without names, filter standard input
    Demangle(demangle::Options),
    /// Say whether attributes let one function inline into another
    Inline(inline::Options),
    /// Show what floating-point options do to a device library
    Library(library::Options),
    /// Lay out the arguments of AMDGPU kernels
    Kernels(kernels::Options),
    /// Run the server
    Serve(Box<serve::Options>),
    /// Make files known to a server, and print their digests
    Upload(upload::Options),
    /// Print a decision that a server has stored, and end with its exit status
    Decision(decision::Options),
    /// Show a server's counters
    Stats(admin::StatsOptions),
    /// Remove entries from a server's cache
    Purge(admin::PurgeOptions),
    /// Succeed if a server is serving
    Health(admin::HealthOptions),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    run().unwrap_or_else(|failure| {
        output::complain(true, |report| report.failure(&failure));
        failure.cause.into()
    })
}

fn run() -> Result<ExitCode> {
    let command = match parse(arguments()?) {
        Ok(command) => command,
        Err(error) => return Ok(explain(&error)),
    };
    let verdict = match command {
        Command::Serve(options) => return Ok(serve::run(*options)),
        Command::Check(options) => return check::run(&options),
        Command::Decision(options) => return decision::run(options),
        Command::Merge(options) => merge::run(&options),
        Command::Attributes(options) => attributes::run(&options),
        Command::Abi(options) => abi::run(options),
        Command::Inspect(options) => inspect::run(&options),
        Command::Demangle(options) => demangle::run(&options),
        Command::Inline(options) => inline::run(&options),
        Command::Library(options) => library::run(options),
        Command::Kernels(options) => kernels::run(options),
        Command::Upload(options) => upload::run(&options),
        Command::Stats(options) => admin::stats(&options),
        Command::Purge(options) => admin::purge(options),
        Command::Health(options) => admin::health(&options),
        Command::Completions { shell } => completions(shell),
    };
    verdict.map(ExitCode::from)
}

/// Response files after `--` belong to the link command, which `check --run` passes on as it is.
fn arguments() -> Result<Vec<OsString>> {
    let mut own: Vec<OsString> = std::env::args_os().collect();
    let rest = own.split_off(
        own.iter()
            .position(|argument| argument == "--")
            .unwrap_or(own.len()),
    );
    let own = subtarget_link::response_file::expand(own.into_iter().map(OsString::into_vec))?;
    Ok(own
        .into_iter()
        .map(OsString::from_vec)
        .chain(rest)
        .collect())
}

/// An empty variable counts as unset, since that is how templates of deployments leave them.
fn parse(arguments: Vec<OsString>) -> Result<Command, clap::Error> {
    let ignore_empty = |option: Arg| match option.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => option.env(None),
        _ => option,
    };
    let is_ours = |name: &OsString| name.as_encoded_bytes().starts_with(b"SUBTARGET_");
    let mut grammar = Command::command();
    // Otherwise only the chosen subcommand's options are built.
    if std::env::vars_os().any(|(name, value)| value.is_empty() && is_ours(&name)) {
        grammar.build();
        grammar = grammar.mut_subcommands(|command| command.mut_args(ignore_empty));
    }
    Command::from_arg_matches_mut(&mut grammar.try_get_matches_from(arguments)?)
}

/// Prints help, the version, or a usage error. The last repeats arguments, so it is escaped.
fn explain(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        // Help fails to print only where nobody reads it.
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    output::complain(true, |report| {
        for line in error.to_string().lines() {
            report.line(&without_password(line));
        }
    });
    Cause::Usage.into()
}

fn without_password(line: &str) -> String {
    let (before, url) = line.split_once("://").unwrap_or_default();
    match url.rsplit_once('@') {
        Some((_, host)) => format!("{before}://…@{host}"),
        None => line.to_owned(),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "subtarget", &mut script);
    output::write(&script)?;
    Ok(Verdict::Sound)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_do_not_clash() {
        Command::command().debug_assert();
    }
}
