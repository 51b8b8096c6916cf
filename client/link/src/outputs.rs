//! The objects, archives and programs that a build step has written.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::driver::{for_the_linker, takes_value, with_previous};
use crate::environment::Environment;
use crate::files::Kind;
use crate::program::base_name;

/// A file that the step did not write may be among them, as after `ar t`. That does no harm to a
/// caller who only wants to know what is now at each path.
pub(crate) fn of(
    program: &OsStr,
    arguments: &[Vec<u8>],
    environment: &Environment,
) -> Vec<PathBuf> {
    let operands = with_previous(arguments)
        .filter(|(previous, word)| !word.starts_with(b"-") && !takes_value(previous))
        .map(|(_, word)| environment.path(word))
        .filter(|path| path.is_file());
    let has = |option: &str| arguments.iter().any(|word| word == option.as_bytes());
    let mut outputs: Vec<_> = match (base_name(program), named_output(arguments, environment)) {
        // Its `o` is a modifier, and its `--output` a folder.
        ("ar", _) => operands.filter(|it| is_archive(it)).take(1).collect(),
        (_, Some(name)) => vec![environment.path(name)],
        ("ranlib" | "strip", None) => operands.collect(),
        ("objcopy", None) => operands.last().into_iter().collect(),
        // CMake makes `libx.so` from `libx.so.1` as a part of the link step.
        ("cmake", None) if has("cmake_symlink_library") => operands.collect(),
        (_, None) if has("-c") || has("-S") => {
            let suffix = match (has("-emit-llvm"), has("-S")) {
                (true, true) => ".ll",
                (true, false) => ".bc",
                (false, true) => ".s",
                (false, false) => ".o",
            };
            let stems = operands.filter_map(|source| Some(source.file_stem()?.to_owned()));
            let beside = |stem: std::ffi::OsString| [stem.as_bytes(), suffix.as_bytes()].concat();
            stems.map(|stem| environment.path(&beside(stem))).collect()
        }
        ("cmake", None) => Vec::new(),
        (_, None) => vec![environment.path(b"a.out")],
    };
    outputs.retain(|path| can_be_judged(path));
    outputs
}

/// The last `-o`, also among the arguments that a driver hands to its linker.
fn named_output<'a>(arguments: &'a [Vec<u8>], environment: &Environment) -> Option<&'a [u8]> {
    let words = arguments.iter().filter(|word| *word != b"-Xlinker");
    let mut words = words.flat_map(|word| for_the_linker(word));
    let (mut separate, mut joined) = (None, None);
    while let Some(word) = words.next() {
        match word {
            b"-o" | b"--output" => separate = words.next(),
            _ if let Some(name) = word.strip_prefix(b"--output=") => separate = Some(name),
            // Options such as `-openmp` begin alike.
            [b'-', b'o', name @ ..] if environment.path(name).is_file() => joined = Some(name),
            _ => {}
        }
    }
    separate.or(joined)
}

fn is_archive(path: &Path) -> bool {
    matches!(Kind::of(path), Ok(Kind::Archive | Kind::ThinArchive))
}

/// Preprocessed text, assembly and precompiled headers are no input of any question.
fn can_be_judged(path: &Path) -> bool {
    let is_ir_text = path.extension().is_some_and(|suffix| suffix == "ll");
    path.is_file()
        && Kind::of(path)
            .is_ok_and(|kind| is_ir_text || !matches!(kind, Kind::Script | Kind::Other))
}
