//! A link, as the files and the request that describe it.

use std::path::PathBuf;

use subtarget_proto::v1::unfollowed::Effect;
use subtarget_proto::v1::{CheckLinkRequest, LinkInput, LinkOptions, Unfollowed};

use crate::driver::Driver;
use crate::error::Error;
use crate::files::Kind;

#[derive(Default)]
pub struct Link {
    /// In the order of the request's inputs.
    pub files: Vec<LinkFile>,
    /// What the command says besides its files. The caller adds the `inputs`.
    pub request: CheckLinkRequest,
    /// What is absent or unreadable. The request describes the link without it.
    pub problems: Vec<Error>,
    /// Some arguments are in a pipe, so even the driver's target or the linker may be another.
    pub has_unread_arguments: bool,
    /// The release of ld.lld, or else of LLVM's plugin, or else of clang.
    pub llvm_release: Option<u32>,
    pub driver: Option<Driver>,
    /// The value of `-o`.
    pub output: Option<PathBuf>,
}

pub struct LinkFile {
    pub path: PathBuf,
    /// The path as text, or `archive(member)` for a member of a thin archive.
    pub name: String,
    /// The thin archive that it is a member of.
    pub archive: Option<PathBuf>,
    /// How the linker takes the file. The caller adds the `module`.
    pub input: LinkInput,
    pub(crate) kind: Kind,
}

impl Link {
    /// Whether there is nothing to ask about.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.request.unfollowed.is_empty()
    }

    /// Tells the rules of something that the request does not describe.
    pub fn add_unfollowed(&mut self, effect: Effect, spelling: impl ToString) {
        self.request.unfollowed.push(Unfollowed {
            effect: effect.into(),
            spelling: spelling.to_string(),
        });
    }

    pub(crate) fn options(&mut self) -> &mut LinkOptions {
        self.request.options.get_or_insert_default()
    }

    /// Takes a file that was refused out of the link, so that the others can still be judged.
    pub fn leave_out(&mut self, position: usize, effect: Effect) {
        let path = self.files[position].path.clone();
        let mut new_positions = Vec::with_capacity(self.files.len() + 1);
        for file in std::mem::take(&mut self.files) {
            new_positions.push(self.files.len() as u32);
            if file.path == path {
                self.add_unfollowed(effect, file.name);
            } else {
                self.files.push(file);
            }
        }
        new_positions.push(self.files.len() as u32);
        let moved = |old: u32| new_positions[old as usize];
        for input in self.files.iter_mut().map(|file| &mut file.input) {
            let needed = std::mem::take(&mut input.needed);
            let kept = needed.iter().filter(|&&old| moved(old) != moved(old + 1));
            input.needed = kept.map(|&old| moved(old)).collect();
            input.needed_missing += (needed.len() - input.needed.len()) as u32;
        }
        for assignment in &mut self.options().assignments {
            assignment.position = moved(assignment.position);
        }
    }
}
