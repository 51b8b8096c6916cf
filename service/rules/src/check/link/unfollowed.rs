//! The parts of a link that the verdict does not cover.

use std::collections::BTreeMap;

use super::Link;
use crate::finding::Finding;
use crate::summary::Module;
use crate::wording::subject;
use crate::{Code, Diagnostic, text};

/// Something in the command that can change the verdict, and that the request does not describe.
#[derive(Clone, Copy, Debug)]
pub struct Unfollowed<'a> {
    pub effect: Effect,
    /// As the command has it.
    pub spelling: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Files,
    Members,
    LtoTarget,
    LtoMode,
    FatObjects,
    AcceptsMismatches,
    RequiresProperty,
    Protection,
    Sources,
}

impl Effect {
    fn warning(self, spellings: &[&str]) -> Diagnostic {
        let does = match self {
            Self::Files => "changes which files are read",
            Self::Members => "changes which archive members are loaded",
            Self::LtoTarget => "changes the target that bitcode is compiled for",
            Self::LtoMode => "overrides each module's LTO mode",
            Self::FatObjects => "links the bitcode inside fat objects in place of their code",
            Self::AcceptsMismatches => "makes the linker accept some mismatches",
            Self::RequiresProperty => "makes a missing property fail the link",
            Self::Protection => "overrides the protection that the inputs declare",
            Self::Sources => {
                let message = "the command also compiles source files, whose code is not checked";
                let help = "compile them with -c first, and check the link of their objects";
                return Diagnostic::warning(Code::OptionUnmodelled, message).with_help(help);
            }
        };
        let message = text![spellings[0], " ", does, ", which the check does not follow"];
        let help = "the verdict is for the link without this option; --allow option-unmodelled accepts that";
        let mut warning = Diagnostic::warning(Code::OptionUnmodelled, message).with_help(help);
        warning
            .notes
            .extend(spellings[1..].iter().map(|other| text!["so does ", other]));
        warning
    }
}

impl<'a> Link<'a> {
    /// One warning for each effect, since a line may have hundreds of `--wrap`.
    pub(super) fn unmodelled(self) -> impl Iterator<Item = Finding<'a>> {
        let mut by_effect: BTreeMap<Effect, Vec<&str>> = BTreeMap::new();
        for each in self.unfollowed {
            by_effect
                .entry(each.effect)
                .or_default()
                .push(each.spelling);
        }
        let mut modules = self
            .inputs
            .iter()
            .flat_map(|input| input.summary.modules_at(0));
        if !by_effect.contains_key(&Effect::FatObjects)
            && modules.all(|module| module.ir().is_none())
        {
            by_effect.retain(|effect, _| !matches!(effect, Effect::LtoTarget | Effect::LtoMode));
        }
        by_effect
            .into_iter()
            .map(|(effect, spellings)| Finding::new(effect.warning(&spellings), Vec::new()))
    }

    /// The linker searches for the libraries that modules ask for, and a request does not say where.
    pub(super) fn dependent_libraries(self, loaded: &[Module<'a>]) -> Option<Finding<'a>> {
        let asking = loaded.iter().filter(|module| module.names_libraries());
        let asking: Vec<_> = asking.copied().collect();
        asking.first().filter(|_| !self.no_dependent_libraries)?;
        let message = text![
            subject(&asking, ["asks", "ask"]),
            " the linker for further libraries, as `#pragma comment(lib, ...)` does; the verdict \
             covers only the libraries of the command"
        ];
        let help = "name them with -l too, and then allow this warning";
        let warning = Diagnostic::warning(Code::LibrariesUnverified, message).with_help(help);
        Some(Finding::new(warning, asking))
    }
}
