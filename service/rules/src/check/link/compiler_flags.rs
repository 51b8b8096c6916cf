//! Holds a driver's flags to the baseline, where the command has code yet to generate.

use crate::finding::Finding;
use crate::linker::command::{Effect, Link};
use crate::needs::{Baseline, PlannedCode};
use crate::{Code, Diagnostic, Refusal, text};

/// `has_lto` says that the link loads intermediate code.
pub(super) fn check<'a>(link: &Link<'a>, has_lto: bool) -> Result<Vec<Finding<'a>>, Refusal> {
    let Some(compiler) = link
        .compiler
        .filter(|_| !link.baseline.trim_ascii().is_empty())
    else {
        return Ok(Vec::new());
    };
    let has_sources = link
        .unfollowed
        .iter()
        .any(|it| it.effect == Effect::Sources);
    // Intermediate code brings its own target, which a driver's mere defaults do not raise.
    let has_flags = compiler.command.iter().any(|word| word.starts_with("-m"));
    let what = match (has_sources, has_lto && has_flags) {
        (true, _) => "the code that the command compiles",
        (false, true) => "the code that LTO generates with the command's flags",
        (false, false) => return Ok(Vec::new()),
    };
    let planned = PlannedCode::of(link.toolchain, &compiler);
    let mut found = Vec::new();
    if let Some(planned) = &planned
        && let Some(baseline) = Baseline::parse(link.toolchain, planned.target, link.baseline)?
    {
        found = baseline.check_planned(planned, what);
    }
    if planned.is_none_or(|planned| planned.is_doubtful) {
        let message = text![
            "the command names a target that is not fully known, so nothing shows what ",
            what,
            " needs"
        ];
        let help = "`subtarget abi --` before the command says what is not understood";
        found.push(Diagnostic::warning(Code::BaselineUnverified, message).with_help(help));
    }
    Ok(found
        .into_iter()
        .map(|diagnostic| Finding::new(diagnostic, Vec::new()))
        .collect())
}
