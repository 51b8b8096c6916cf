//! `subtarget check`.

mod description;
mod judgement;
mod launcher;
mod options;
mod publisher;
mod stand_ins;

use std::process::ExitCode;

use subtarget_link::Command;

use crate::failure::{Cause, Failure, Result, Verdict};
pub(super) use description::describe;
use judgement::Judgement;
pub(crate) use options::Options;
use stand_ins::Digests;

pub(crate) fn run(options: &Options) -> Result<ExitCode> {
    options.validate()?;
    let command = Command::new(&options.command, options.driver);
    if options.run {
        return launcher::run(options, &command);
    }
    let digests = Digests::new(options)?;
    let link = command.resolve(&options.settings(&digests))?;
    digests.finish()?;
    let link = link.filter(|link| !link.is_empty());
    let link =
        link.ok_or_else(|| Failure::usage("the command links no files that can be checked"))?;
    let judgement = Judgement::of(link, options)?;

    let is_whole = judgement.is_whole();
    let Judgement { response, .. } = &judgement;
    let status = match (response.ok, is_whole) {
        _ if judgement.is_unsound() => Verdict::Unsound.into(),
        (false, true) => Verdict::Unsound.into(),
        (true, true) if !response.unjudged => Verdict::Sound.into(),
        _ => Cause::Usage.into(),
    };
    let failures = [
        &judgement.absent,
        &judgement.damaged,
        &judgement.unsupported,
    ];
    description::complain(failures.into_iter().flatten());
    if is_whole || !response.ok {
        description::print(options, judgement.response, judgement.link.files.len())?;
    }
    Ok(status)
}
