//! Puts a link to the rules, and sorts their answer into the outcomes that decide an exit status.

use std::collections::HashMap;
use std::path::PathBuf;

use subtarget_link::{Driver, Link, LinkFile};
use subtarget_proto::Fault;
use subtarget_proto::v1::diagnostic::Severity;
use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{CheckLinkRequest, CheckLinkResponse, LinkInput};

use super::options::Options;
use crate::failure::{Cause, Failure, Result};
use crate::file_pattern::{Picked, Place};
use crate::input::Input;
use crate::policy::Policy;

/// Each refused file costs one more request.
const MAX_REFUSED_FILES: usize = 32;

pub(super) struct Judgement {
    pub(super) response: CheckLinkResponse,
    pub(super) link: Link,
    /// Why the command's files or libraries were not all found.
    pub(super) absent: Vec<Failure>,
    /// Why files were left out that may be fine, but have no rules.
    pub(super) unsupported: Vec<Failure>,
    /// Why files were left out that could not be read.
    pub(super) damaged: Vec<Failure>,
}

impl Judgement {
    pub(super) fn of(mut link: Link, options: &Options) -> Result<Self> {
        let policy = options.policy.read()?;
        for pattern in policy.unmatched_patterns(&places(&link)) {
            link.add_unfollowed(Effect::UnmatchedPattern, pattern);
        }
        if policy.has_baseline() {
            link.request.compiler = link.driver.as_ref().and_then(Driver::compiler);
        }
        let inputs = inputs_by_path(&link)?;
        let mut backend = options.backend()?;
        let (mut unsupported, mut damaged) = (Vec::new(), Vec::new());
        let response = loop {
            let inputs = named_inputs(&link, &inputs, options);
            let request = || request(&link, &inputs, options, &policy);
            let failure = match backend.ask(request(), &inputs) {
                Ok(response) if response.ok => break response,
                Ok(response) => {
                    backend.share(request, &inputs);
                    break response;
                }
                Err(failure) => failure,
            };
            let may_go_on = |position| {
                position < inputs.len() && unsupported.len() + damaged.len() < MAX_REFUSED_FILES
            };
            let (kind, position) = match failure.cause {
                Cause::Input(Fault {
                    kind,
                    input: Some(position),
                }) if may_go_on(position) => (kind, position),
                _ => return Err(failure),
            };
            if kind.is_unsupported() {
                link.leave_out(position, Effect::Unjudged);
                unsupported.push(failure);
            } else {
                link.leave_out(position, Effect::Unread);
                damaged.push(failure);
            }
        };
        Ok(Self {
            response,
            absent: link.problems.drain(..).map(Failure::from).collect(),
            link,
            unsupported,
            damaged,
        })
    }

    /// Whether every input was there and could be parsed.
    pub(super) fn is_whole(&self) -> bool {
        self.absent.is_empty() && self.damaged.is_empty()
    }

    /// Whether there is an error besides those that only say that the linker will refuse.
    pub(super) fn is_unsound(&self) -> bool {
        let mut diagnostics = self.response.diagnostics.iter();
        diagnostics.any(|found| found.severity() == Severity::Error && !found.linker_decides)
    }
}

/// Each file is taken once, since a pipe cannot be read again for a second request.
fn inputs_by_path(link: &Link) -> Result<HashMap<PathBuf, Input>> {
    let mut inputs = HashMap::new();
    for file in &link.files {
        if !inputs.contains_key(&file.path) {
            inputs.insert(file.path.clone(), Input::of_link(file)?);
        }
    }
    Ok(inputs)
}

fn named_inputs(link: &Link, inputs: &HashMap<PathBuf, Input>, options: &Options) -> Vec<Input> {
    let named = link.files.iter().map(|file| {
        let mut input = inputs[&file.path].clone();
        if input.path().is_some() {
            input.name.clone_from(&file.name);
        }
        // JSON keeps the linker's spelling, so that it can be compared with the linker's own reports.
        if !options.query.format.json {
            input.shorten_name();
        }
        input
    });
    named.collect()
}

fn request(link: &Link, inputs: &[Input], options: &Options, policy: &Policy) -> CheckLinkRequest {
    let described = link.files.iter().zip(inputs).map(|(file, input)| {
        let Picked { whole, members } = policy.dispatched(place(file));
        LinkInput {
            module: Some(input.module()),
            dispatched: whole,
            dispatched_members: members,
            ..file.input.clone()
        }
    });
    let implied = link.llvm_release.map(|release| format!("llvm-{release}"));

    let mut request = CheckLinkRequest {
        toolchain: options.query.toolchain_or(implied),
        inputs: described.collect(),
        baseline: policy.baseline(),
        baselines: policy.baselines(),
        rulings: policy.rulings(&places(link)),
        ..link.request.clone()
    };
    // --toolchain names the release of ld.lld, unless --linker does.
    let is_overridden = !options.query.toolchain().is_empty()
        && options
            .linker
            .as_ref()
            .is_none_or(|linker| linker.version.is_empty());
    if is_overridden && request.linker() == subtarget_proto::v1::Linker::Lld {
        request.linker_version.clear();
    }
    request
}

fn place(file: &LinkFile) -> Place<'_> {
    Place {
        file: &file.path,
        thin_archive: file.archive.as_deref(),
    }
}

fn places(link: &Link) -> Vec<Place<'_>> {
    link.files.iter().map(place).collect()
}
