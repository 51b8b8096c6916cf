//! The faults that a linker finds in symbols and relocations.

mod causes;
mod duplicates;
mod liveness;
mod position_dependence;
mod thread_locals;
mod twins;
mod undefined;
mod versions;

use std::cell::LazyCell;

use super::command::OutputKind;
use super::resolution::Resolution;
use crate::finding::Finding;
use liveness::Liveness;

/// A link has one finding for each cause and file, up to this many of one code.
const MOST_FINDINGS: usize = 16;

/// Most links have nothing for which it matters which sections stay.
type LazyLiveness<'r> = dyn std::ops::Deref<Target = Liveness> + 'r;

pub(crate) fn of<'a>(resolution: &Resolution<'a, '_>) -> Vec<Finding<'a>> {
    let options = &resolution.link.options;
    let liveness = LazyCell::new(|| Liveness::of(resolution));
    let mut findings = duplicates::find(resolution, &liveness);
    findings.extend(thread_locals::find(resolution));
    if options.output != OutputKind::Relocatable && !options.thinlto_index_only {
        findings.extend(undefined::find(resolution, &liveness));
        findings.extend(versions::find(resolution));
        findings.extend(position_dependence::find(resolution, &liveness));
    }
    findings
}
