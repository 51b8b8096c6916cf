//! Puts the caller's file names into a response.

use subtarget_proto::v1;
use subtarget_rules::Text;

use crate::config::Limits;
use crate::failure::Failure;

/// Fills in templates until a budget runs out: one long name can recur in 200,000 members.
pub(crate) struct Names<'a> {
    names: &'a [String],
    room: Option<u64>,
}

impl Names<'_> {
    pub(super) fn fill_in(
        names: &[String],
        limits: &Limits,
        fill: impl FnOnce(&mut Names),
    ) -> Result<(), Failure> {
        let room = Some(limits.max_message);
        let mut names = Names { names, room };
        fill(&mut names);
        let too_large = || Failure::message_too_large("response", limits);
        names.room.map(drop).ok_or_else(too_large)
    }

    pub(crate) fn fill(&mut self, template: &mut String) {
        if let Some(room) = self.room {
            Text::fill(template, self.names);
            self.room = room.checked_sub(template.len() as u64);
        }
    }

    pub(crate) fn fill_diagnostics(&mut self, diagnostics: &mut [v1::Diagnostic]) {
        for diagnostic in diagnostics {
            let lists = diagnostic.modules.iter_mut().chain(&mut diagnostic.notes);
            for template in lists.chain([&mut diagnostic.message, &mut diagnostic.help]) {
                self.fill(template);
            }
        }
    }
}
