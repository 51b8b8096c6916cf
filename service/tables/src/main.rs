//! Generates the toolchain tables of `subtarget-rules` from Debian's `llvm-NN-dev` and `clang-NN`.

mod probe;
mod render;
mod vocabulary;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

/// The major versions of LLVM that have tables.
const TOOLCHAINS: [u32; 2] = [19, 22];
const COMMAND: &str = "cargo run -p subtarget-tables";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let check = match arguments.as_slice() {
        [] => false,
        [option] if option == "--check" => true,
        _ => {
            eprintln!("usage: {COMMAND} [-- --check]");
            return ExitCode::from(2);
        }
    };
    let mut status = ExitCode::SUCCESS;
    for major in TOOLCHAINS {
        if let Err(error) = generate(major, check) {
            eprintln!("error: llvm-{major}: {error}");
            status = ExitCode::FAILURE;
        }
    }
    status
}

fn generate(major: u32, check: bool) -> Result<()> {
    let file = format!("rules/src/tables/llvm{major}.rs");
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(&file);
    let fresh = render::tables(&probe::run(major)?)?;
    if fs::read_to_string(&path).is_ok_and(|committed| committed == fresh) {
        println!("service/{file} is up to date");
    } else if check {
        return Err(format!("service/{file} is stale; run `{COMMAND}`").into());
    } else {
        fs::write(&path, fresh)?;
        println!("wrote service/{file}; raise subtarget_rules::VERSION if it was released");
    }
    Ok(())
}
