//! Holds a driver's flags to the baseline, where the command has code yet to generate.

use crate::abi::Query;
use crate::finding::Finding;
use crate::linker::command::{Effect, Link};
use crate::needs::{Baseline, PlannedCode};
use crate::wording::listed;
use crate::{Code, Diagnostic, Refusal, Toolchain, text};

/// The options that choose among a driver's defaults, and ask for no feature themselves.
const OF_THE_MODE: [&str; 7] = [
    "-m32",
    "-m64",
    "-mx32",
    "-mabi=",
    "-marm",
    "-mthumb",
    "-mfloat-abi=",
];

/// `has_lto` says that the link loads intermediate code.
pub(super) fn check<'a>(link: &Link<'a>, has_lto: bool) -> Result<Vec<Finding<'a>>, Refusal> {
    let has_baseline = !link.baseline.trim_ascii().is_empty();
    let Some(compiler) = link.compiler.filter(|_| has_baseline) else {
        return Ok(Vec::new());
    };
    let sources = link
        .unfollowed
        .iter()
        .filter(|it| it.effect == Effect::Sources);
    let sources = Vec::from_iter(sources.map(|it| it.spelling));
    let has_flags = compiler.command.iter().any(|word| word.starts_with("-m"));
    let from_sources = || PlannedCode::of(link.toolchain, &compiler);
    let (what, planned) = match sources[..] {
        [] if has_lto && has_flags => (
            text!["the code that LTO generates with the command's flags"],
            asked_of_lto(link.toolchain, &compiler),
        ),
        [] => return Ok(Vec::new()),
        [""] => (text!["the code that the command compiles"], from_sources()),
        _ => (
            text!["the code that the command compiles from ", listed(&sources)],
            from_sources(),
        ),
    };
    let mut found = Vec::new();
    if let Some(planned) = &planned
        && let Some(baseline) = Baseline::parse(link.toolchain, planned.target, link.baseline)?
    {
        found = baseline.check_planned(planned, &what);
    }
    if planned.is_none_or(|planned| planned.is_doubtful) {
        let why = "the command names a target that is not fully known, so nothing shows what ";
        let help = "`subtarget abi --` before the command says what is not understood";
        let warning = Diagnostic::warning(Code::BaselineUnverified, text![why, what, " needs"]);
        found.push(warning.with_help(help));
    }
    let findings = found.into_iter().map(|it| Finding::new(it, Vec::new()));
    Ok(findings.collect())
}

/// Intermediate code brings its own target, which a driver's mere defaults do not raise.
fn asked_of_lto(toolchain: Toolchain, compiler: &Query) -> Option<PlannedCode> {
    let planned = PlannedCode::of(toolchain, compiler)?;
    let starts = |word: &String, starts: &[&str]| starts.iter().any(|it| word.starts_with(it));
    let words = compiler.command.iter();
    if words
        .clone()
        .any(|word| starts(word, &["-march=", "-mcpu="]))
    {
        return Some(planned);
    }
    let plain = words.filter(|word| !word.starts_with("-m") || starts(word, &OF_THE_MODE));
    let plain = Query {
        triple: compiler.triple,
        command: &Vec::from_iter(plain.cloned()),
        ..Query::default()
    };
    Some(planned.beyond(&PlannedCode::of(toolchain, &plain)?))
}
