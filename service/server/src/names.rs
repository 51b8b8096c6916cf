//! Puts the caller's file names into a response.

use subtarget_proto::v1;
use subtarget_rules::Text;

use crate::Limits;
use crate::failure::Failure;
use crate::rpc::Question;

/// Fills in templates until a budget runs out: one long name can recur in 200,000 members.
pub(crate) struct Names<'a> {
    names: &'a [String],
    room: Option<u64>,
}

impl Names<'_> {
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

pub(crate) fn fill_in<Q: Question>(
    response: &mut Q::Response,
    names: &[String],
    limits: &Limits,
) -> Result<(), Failure> {
    let mut names = Names {
        names,
        room: Some(limits.max_message),
    };
    Q::fill_names(response, &mut names);
    names
        .room
        .map(drop)
        .ok_or_else(|| Failure::message_too_large("response", limits))
}

pub(crate) fn check_length(what: &str, name: &str) -> Result<(), Failure> {
    if name.len() <= Limits::MAX_NAME {
        return Ok(());
    }
    let cause = format!(
        "{what} has {} bytes, over the limit of {}",
        name.len(),
        Limits::MAX_NAME
    );
    Err(Failure::OverLimit(cause.into()))
}
