//! Linkers: how each loads its inputs, which conflicts it refuses, and what it writes.

pub(crate) mod lld;
pub(crate) mod lto;
pub(crate) mod output;
pub(crate) mod symbols;

use crate::finding::{Conflict, Finding};

/// The program that links. Which LLVM release it knows is the [`Toolchain`](crate::Toolchain).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Linker {
    #[default]
    Lld,
}

impl Linker {
    pub(crate) fn refuses(self, conflict: Conflict) -> bool {
        match self {
            Self::Lld => lld::refuses(conflict),
        }
    }

    pub(crate) fn fails_over(self, finding: &Finding) -> bool {
        finding
            .conflict
            .is_some_and(|conflict| self.refuses(conflict))
    }

    pub(crate) fn accepts(self, findings: &[Finding]) -> bool {
        !findings.iter().any(|finding| self.fails_over(finding))
    }
}
