//! The `baselines` and `rulings` of a request.

use std::collections::BTreeMap;

use subtarget_proto::v1;
use subtarget_rules::check::policy::{Baselines, Ruling, Rulings};
use subtarget_rules::{Diagnostic, Severity};

use super::diagnostics;
use crate::engine::Context;
use crate::failure::Failure;

type ByArchitecture = BTreeMap<String, String>;

/// Some baseline of the request, if it has any. Records are loaded before it is known which applies.
pub(super) fn any_baseline<'a>(baseline: &'a str, baselines: &'a ByArchitecture) -> &'a str {
    match baseline.trim_ascii() {
        "" => baselines.values().next().map_or("", String::as_str),
        _ => baseline,
    }
}

/// The request's own `baseline`, or else the one of `baselines` that `choose` takes.
pub(super) fn baseline<'a>(
    baseline: &'a str,
    baselines: &'a ByArchitecture,
    choose: impl FnOnce(&Baselines<'a>) -> &'a str,
) -> Result<&'a str, Failure> {
    if !baseline.trim_ascii().is_empty() {
        return Ok(baseline);
    }
    let mut parsed = Baselines::default();
    for (architecture, baseline) in baselines {
        parsed.add(architecture, baseline)?;
    }
    Ok(choose(&parsed))
}

/// The findings of a whole response as `rulings` leave them, and whether none is an error.
pub(super) fn ruled(
    context: &Context,
    rulings: &[v1::Ruling],
    mut found: Vec<Diagnostic>,
) -> Result<(Vec<v1::Diagnostic>, bool), Failure> {
    let rulings = rulings.iter().map(ruling).collect::<Result<Vec<_>, _>>()?;
    let rulings = Rulings::new(&rulings)?;
    found.extend(context.toolchain.substitution());
    found.iter_mut().for_each(|found| rulings.apply(found));
    let is_sound = subtarget_rules::is_sound(&found);
    Ok((diagnostics(found), is_sound))
}

fn ruling(sent: &v1::Ruling) -> Result<Ruling<'_>, Failure> {
    use v1::diagnostic::Severity as Sent;
    let severity = match sent.severity() {
        Sent::Unspecified => return Err(Failure::invalid("a ruling has no severity")),
        Sent::Note => Severity::Note,
        Sent::Warning => Severity::Warning,
        Sent::Error => Severity::Error,
    };
    if sent.inputs.is_empty() && !sent.member.is_empty() {
        return Err(Failure::invalid("a ruling has a member but no inputs"));
    }
    Ok(Ruling {
        code: &sent.code,
        severity,
        reason: &sent.reason,
        inputs: &sent.inputs,
        member: &sent.member,
    })
}
