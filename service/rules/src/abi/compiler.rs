//! The target that a command of gcc, clang or rustc compiles for.

mod options;
mod rustc;
mod targets;
mod x86;

use super::spelling::{Defaults, Spelling};
use crate::arch::{Target, Triple, arm};
use crate::wording::quoted;
use crate::{Refusal, Toolchain, text};
use options::Options;
pub use options::target_options;

/// A word of an expansion may go on from this with a list such as `+avx,-fma`: the switches that
/// GCC reports as on and off.
pub const FEATURE_STATES: &str = "--feature-states=";

const DRIVER_NAMES: [&str; 6] = ["-clang", "-gcc", "-g++", "-gfortran", "-cc", "-c++"];

/// `default_triple` is what the compiler builds for unless it is told otherwise. `expansion` is
/// what a driver makes of the command, as [`Query`](super::Query) describes.
pub(super) fn read<'a>(
    toolchain: Toolchain,
    default_triple: &'a str,
    command: &'a [String],
    expansion: &'a [String],
) -> Result<Spelling<'a>, Refusal> {
    let (program, arguments) = command
        .split_first()
        .map_or(("", command), |(first, rest)| (first, rest));
    let program = program.rsplit('/').next().unwrap_or_default();
    if let Some(file) = arguments.iter().find(|word| word.starts_with('@')) {
        return Err(Refusal::request(text![
            "the response file ",
            quoted(file),
            " cannot be read here; give its words"
        ]));
    }
    if program.contains("rustc") {
        return rustc::read(default_triple, arguments, expansion);
    }
    let mut options = Options::of(arguments);
    let is_cc1 = expansion.iter().any(|word| word == "-cc1");
    let is_clang =
        is_cc1 || (expansion.is_empty() && (program.contains("clang") || options.triple.is_some()));
    if !is_clang && !expansion.is_empty() {
        options = options.expanded_by_gcc(expansion);
    }
    let prefix = DRIVER_NAMES
        .iter()
        .find_map(|name| Some(program.rsplit_once(name)?.0));
    let prefix = prefix.filter(|prefix| Triple::parse(prefix).target().is_ok());
    let triple = options
        .triple
        .or(Some(default_triple).filter(|it| !it.is_empty()))
        .or(prefix);
    let triple = triple.ok_or_else(|| without_triple(program))?;
    let mut spelling = Spelling {
        triple: triple.to_owned(),
        defaults: if is_clang {
            Defaults::Clang
        } else {
            Defaults::Gcc
        },
        closes_isa: true,
        tune: options.value("-mtune=").unwrap_or_default(),
        ..Spelling::default()
    };
    let target = Triple::parse(triple).target()?;
    match target {
        Target::Aarch64 => targets::aarch64(&mut options, &mut spelling),
        Target::Amdgcn | Target::R600 => targets::amdgpu(&mut options, &mut spelling),
        Target::Arm => targets::arm(toolchain, &mut options, &mut spelling),
        Target::I386 | Target::X86_64 => x86::read(toolchain, &mut options, &mut spelling),
        Target::Riscv(_) => targets::riscv(toolchain, &mut options, &mut spelling),
    }
    if is_cc1 {
        spelling = Spelling {
            closes_isa: true,
            options: spelling.options,
            ..Spelling::default()
        };
        read_cc1(
            target,
            &Vec::from_iter(expansion.iter().map(String::as_str)),
            &mut spelling,
        );
    } else {
        read_cc1(target, &options.for_cc1, &mut spelling);
    }
    if matches!(target, Target::I386 | Target::X86_64) {
        x86::settle(toolchain, &mut spelling, expansion);
    }
    spelling.options.extend(options.into_rest());
    Ok(spelling)
}

fn without_triple(program: &str) -> Refusal {
    Refusal::request(text![
        "nothing says what ",
        quoted(program),
        " builds for; give its default triple"
    ])
}

/// Takes the target from the arguments of clang's front end.
fn read_cc1<'a>(target: Target, arguments: &[&'a str], spelling: &mut Spelling<'a>) {
    for (&option, &value) in arguments.iter().zip(arguments.iter().skip(1)) {
        match (option, value) {
            ("-triple", _) => value.clone_into(&mut spelling.triple),
            ("-target-cpu", _) => value.clone_into(&mut spelling.cpu),
            ("-tune-cpu", _) => spelling.tune = value,
            // Only the front end knows it, and the float ABI says the same.
            ("-target-feature", "+soft-float-abi") => {}
            ("-target-feature", _) => spelling.add_flags(value),
            // On Arm it follows from the triple, or else from an -mabi that is hashed as written.
            ("-target-abi", _) if target != Target::Arm => spelling.abi = value,
            ("-mfloat-abi", "hard") if target == Target::Arm => spelling.abi = arm::HARD_FLOAT_ABI,
            _ => {}
        }
    }
}
