//! The `subtarget` command.

mod serve;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run the server
    Serve(serve::Options),
}

fn main() -> ExitCode {
    let Command::Serve(options) = Command::parse();
    serve::run(options)
}
