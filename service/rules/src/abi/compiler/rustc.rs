//! The options of rustc.

use crate::abi::spelling::Spelling;
use crate::arch::rust::{self, RustTarget};
use crate::wording::quoted;
use crate::{Refusal, text};

/// The other options of `-C` and `-Z` that change the code's conventions.
#[rustfmt::skip]
const OF_THE_ABI: [&str; 9] = [
    "branch-protection", "cf-protection", "code-model", "fixed-x18", "llvm-args", "no-redzone",
    "reg-struct-return", "regparm", "soft-float",
];

/// `expansion` has the options that `target-cpu=native` stands for.
pub(super) fn read<'a>(
    default_triple: &'a str,
    arguments: &'a [String],
    expansion: &'a [String],
) -> Result<Spelling<'a>, Refusal> {
    let triple = values(arguments, &["--target"])
        .pop()
        .unwrap_or(default_triple);
    if triple.is_empty() {
        return Err(super::without_triple("rustc"));
    }
    if triple.ends_with(".json") {
        return Err(Refusal::request(text![
            "the target ",
            quoted(triple),
            " is defined in a file, which is not read"
        ]));
    }
    let mut spelling =
        RustTarget::named(triple).map_or_else(|| Spelling::of_triple(triple), Spelling::from);
    let settings = [expansion, arguments].map(|words| values(words, &["-C", "--codegen", "-Z"]));
    for setting in settings.concat() {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        match &*key.replace('_', "-") {
            "target-cpu" if value == "native" && !expansion.is_empty() => {}
            "target-cpu" => value.clone_into(&mut spelling.cpu),
            "target-feature" => spelling.flags.extend(rust::flags(&spelling.triple, value)),
            "tune-cpu" => spelling.tune = value,
            key if OF_THE_ABI.contains(&key) => spelling.options.push(format!("{key}={value}")),
            _ => {}
        }
    }
    Ok(spelling)
}

/// The values of the options that have one of these names, joined to them or not.
fn values<'a>(arguments: &'a [String], names: &[&str]) -> Vec<&'a str> {
    let mut words = arguments.iter();
    let mut found = Vec::new();
    while let Some(word) = words.next() {
        match names.iter().find_map(|name| word.strip_prefix(name)) {
            Some("") => found.extend(words.next().map(String::as_str)),
            Some(joined) => found.push(joined.strip_prefix('=').unwrap_or(joined)),
            None => {}
        }
    }
    found
}
