//! The files of a query, as the command line gives them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use subtarget_link::{LinkFile, digest_line, is_pipe, thin_archive_members};
use subtarget_proto::text::{MAX_PIPE_BYTES, read_up_to};
use subtarget_proto::v1::module::Source;
use subtarget_proto::v1::{Digest, Module};

use crate::digest_list::DigestList;
use crate::failure::{Failure, InFile, Result};
use crate::file_pattern::Place;

pub(crate) const STANDARD_INPUT: &str = "<stdin>";
const MAX_SMALL_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) name: String,
    origin: Origin,
    /// The thin archive that it is a member of.
    archive: Option<PathBuf>,
}

#[derive(Clone)]
enum Origin {
    /// The client library or the readers open the file.
    File(PathBuf),
    Given(Source),
}

impl Input {
    fn file(name: String, path: PathBuf) -> Self {
        Self {
            name,
            origin: Origin::File(path),
            archive: None,
        }
    }

    fn given(name: String, source: Source) -> Self {
        Self {
            name,
            origin: Origin::Given(source),
            archive: None,
        }
    }

    /// A path, a digest, or `-` for standard input.
    pub(crate) fn from_argument(argument: &OsStr) -> Result<Self> {
        let name = argument.to_string_lossy();
        if name == "-" {
            let content = Source::Content(read_standard_input()?.into());
            return Ok(Self::given(STANDARD_INPUT.to_owned(), content));
        }
        Ok(match parse_digest(&name)? {
            Some(digest) => Self::given(name.into_owned(), Source::Digest(digest)),
            None => Self::file(name.into_owned(), argument.into()),
        })
    }

    pub(crate) fn of_link(file: &LinkFile) -> Result<Self> {
        if stands_in(&file.path) {
            return Self::from_argument(file.path.as_os_str());
        }
        let mut input = Self::file(file.name.clone(), file.path.clone());
        if is_pipe(&file.path) {
            let content = File::open(&file.path).and_then(|pipe| read_up_to(pipe, MAX_PIPE_BYTES));
            input.origin = Origin::Given(Source::Content(content.in_file(&file.path)?.into()));
        }
        Ok(input)
    }

    pub(crate) fn from_arguments(arguments: &[OsString]) -> Result<Vec<Self>> {
        if arguments.iter().filter(|argument| *argument == "-").count() > 1 {
            return Err(Failure::usage(
                "`-` is given twice, but standard input can be read only once",
            ));
        }
        arguments
            .iter()
            .map(|argument| Self::from_argument(argument))
            .collect()
    }

    /// Drivers spell system folders like `/usr/lib/gcc/12/../../lib`, which people find hard to read.
    pub(crate) fn shorten_name(&mut self) {
        let is_own_name = |path: &&Path| path.is_absolute() && path.as_os_str() == &*self.name;
        if self.name.contains("/../")
            && let Some(path) = self.path().filter(is_own_name)
            && let (Some(folder), Some(file)) = (path.parent(), path.file_name())
            && let Ok(folder) = folder.canonicalize()
        {
            self.name = folder.join(file).to_string_lossy().into_owned();
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File(path) => Some(path),
            Origin::Given(_) => None,
        }
    }

    pub(crate) fn content(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Given(Source::Content(content)) => Some(content),
            _ => None,
        }
    }

    /// What stands for the file, where this node does not have it.
    pub(crate) fn digest<'a>(&'a self, list: &'a DigestList) -> Option<&'a Digest> {
        match &self.origin {
            Origin::File(path) => list.digest(path),
            Origin::Given(Source::Digest(digest)) => Some(digest),
            Origin::Given(_) => None,
        }
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place {
            file: self.path().unwrap_or(self.name.as_ref()),
            thin_archive: self.archive.as_deref(),
        }
    }

    /// A file's module has no source; its path goes beside the request.
    pub(crate) fn module(&self) -> Module {
        let source = match &self.origin {
            Origin::File(_) => None,
            Origin::Given(source) => Some(source.clone()),
        };
        Module {
            name: self.name.clone(),
            source,
        }
    }
}

/// Whether an argument is a digest or `-`, and so names no file.
pub(crate) fn stands_in(argument: &Path) -> bool {
    let text = argument.to_string_lossy();
    text == "-" || (digest_line::is_meant_as_digest(&text) && !argument.exists())
}

/// Reads a small file whole.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = File::open(path).and_then(|file| read_up_to(file, MAX_SMALL_FILE_BYTES));
    bytes.in_file(path)
}

pub(crate) fn read_standard_input() -> Result<Vec<u8>> {
    read_up_to(io::stdin(), MAX_PIPE_BYTES).in_file(Path::new(STANDARD_INPUT))
}

/// Reads `sha256:HASH/SIZE` or `blake3:HASH/SIZE`; `None` for text with neither prefix.
pub(crate) fn parse_digest(text: &str) -> Result<Option<Digest>> {
    if !digest_line::is_meant_as_digest(text) {
        return Ok(None);
    }
    let malformed = || {
        Failure::usage(format_args!(
            "{text}: a digest is 64 hex digits, a slash, and the size in bytes"
        ))
    };
    digest_line::parse_digest(text)
        .map(Some)
        .ok_or_else(malformed)
}

/// `inputs` with each thin archive replaced by its members, or `None` if there is no such archive.
pub(crate) fn expand_thin_archives(
    inputs: &[Input],
    list: &DigestList,
) -> Result<Option<Vec<Input>>> {
    let mut expanded = Vec::new();
    let mut found = false;
    for input in inputs {
        match input
            .path()
            .map_or(Ok(None), |path| thin_archive_members(path, list))?
        {
            Some(members) => {
                found = true;
                let members = members.into_iter();
                expanded.extend(members.map(|member| Input {
                    archive: input.path().map(Path::to_owned),
                    ..Input::file(member.name, member.path)
                }));
            }
            None => expanded.push(input.clone()),
        }
    }
    Ok(found.then_some(expanded))
}
