//! Which conflicts each linker refuses.

use super::Linker;
use crate::finding::{Conflict, Finding};

impl Linker {
    /// Whether it fails over the conflict, unless an option says otherwise.
    pub(crate) fn refuses(self, conflict: Conflict) -> bool {
        match conflict {
            Conflict::Input
            | Conflict::Symbols
            | Conflict::Relocation
            | Conflict::Machine
            | Conflict::Lto
            | Conflict::MissingProperty
            | Conflict::GpuFlags
            | Conflict::RiscvAbi
            | Conflict::RiscvStackAlign
            | Conflict::RiscvUnmergeable => true,
            Conflict::Properties | Conflict::RiscvAtomicAbi | Conflict::RiscvIsa => {
                self == Self::Lld
            }
            Conflict::ArmStatedFloatAbi => self == Self::Lld,
            Conflict::RiscvSharedAbi => self == Self::Gnu,
            Conflict::ArmImpliedFloatAbi | Conflict::ArmAttributes => self.searches_in_order(),
            Conflict::Warning => false,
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
