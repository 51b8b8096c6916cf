//! The files of a query, as the command line gives them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use subtarget_input::{MAX_PIPE_BYTES, decode_text, read_up_to};
use subtarget_proto::v1::digest::Function;
use subtarget_proto::v1::module::Source;
use subtarget_proto::v1::{Digest, Module};

use crate::failure::{Failure, InFile, Result};
use crate::files::{Nesting, as_path};
use crate::parse::{elf_header, script, thin_archive};

pub(crate) const STANDARD_INPUT: &str = "<stdin>";
const DIGEST_PREFIXES: [(&str, Function); 2] =
    [("sha256:", Function::Sha256), ("blake3:", Function::Blake3)];

#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) name: String,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    /// Left for the client library or the readers to open.
    File(PathBuf),
    Given(Source),
}

impl Input {
    pub(crate) fn file(path: PathBuf) -> Self {
        Self {
            name: path.to_string_lossy().into_owned(),
            origin: Origin::File(path),
        }
    }

    /// A path, a digest, or `-` for standard input.
    pub(crate) fn from_argument(argument: &OsStr) -> Result<Self> {
        let name = argument.to_string_lossy();
        if name == "-" {
            let origin = Origin::Given(Source::Content(read_standard_input()?.into()));
            return Ok(Self {
                name: STANDARD_INPUT.to_owned(),
                origin,
            });
        }
        Ok(match parse_digest(&name)? {
            Some(digest) => Self {
                name: name.into_owned(),
                origin: Origin::Given(Source::Digest(digest)),
            },
            None => Self::file(argument.into()),
        })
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

    pub(crate) fn is_digest(&self) -> bool {
        matches!(self.origin, Origin::Given(Source::Digest(_)))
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

pub(crate) fn read_standard_input() -> Result<Vec<u8>> {
    read_up_to(io::stdin(), MAX_PIPE_BYTES).in_file(Path::new(STANDARD_INPUT))
}

/// Reads `sha256:HASH/SIZE` or `blake3:HASH/SIZE`; `None` for text with neither prefix.
pub(crate) fn parse_digest(text: &str) -> Result<Option<Digest>> {
    let with_prefix = |(prefix, function)| Some((text.strip_prefix(prefix)?, function));
    let Some((rest, function)) = DIGEST_PREFIXES.into_iter().find_map(with_prefix) else {
        return Ok(None);
    };
    let (hash, size) = rest.split_once('/').unwrap_or((rest, ""));
    let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    match size.parse() {
        Ok(size_bytes @ 0..) if is_hash => Ok(Some(Digest {
            hash: hash.to_ascii_lowercase(),
            size_bytes,
            function: function.into(),
        })),
        _ => Err(Failure::usage(format_args!(
            "{text}: a digest is 64 hex digits, a slash, and the size in bytes"
        ))),
    }
}

pub(crate) fn spell_digest(digest: &Digest) -> String {
    let known = DIGEST_PREFIXES
        .into_iter()
        .find(|(_, function)| *function == digest.function());
    let (prefix, _) = known.unwrap_or(DIGEST_PREFIXES[0]);
    format!("{prefix}{}/{}", digest.hash, digest.size_bytes)
}

/// As much of a file's format as decides how a linker takes it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// ELF, which has a header, or bitcode.
    Object(Option<elf_header::Header>),
    Archive,
    ThinArchive,
    Script,
    /// For the readers to accept, as they do IR text, or to refuse.
    Other,
}

impl Kind {
    pub(crate) fn elf_header(self) -> Option<elf_header::Header> {
        match self {
            Self::Object(header) => header,
            _ => None,
        }
    }

    pub(crate) fn of(path: &Path) -> Result<Self> {
        // A pipe can be opened and read only once, which is for the readers to do.
        if path.metadata().in_file(path)?.file_type().is_fifo() {
            return Ok(Self::Other);
        }
        let mut head = [0; 2048];
        let length = File::open(path).and_then(|mut file| file.read(&mut head));
        let head = &head[..length.in_file(path)?];
        Ok(match head {
            [0x7f, b'E', b'L', b'F', ..] => Self::Object(elf_header::parse(head)),
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Object(None),
            _ if head.starts_with(b"!<arch>\n") => Self::Archive,
            _ if head.starts_with(thin_archive::MAGIC) => Self::ThinArchive,
            _ if script::is_script(&decode_text(head.to_vec())) => Self::Script,
            _ => Self::Other,
        })
    }
}

/// The objects and ordinary archives that a thin archive stands for, named `archive(member)`.
pub(crate) fn thin_members(archive: &Path, nesting: &mut Nesting) -> Result<Vec<(Input, Kind)>> {
    let content = nesting.enter(archive)?;
    let mut members = Vec::new();
    for member in thin_archive::members(&content).in_file(archive)? {
        let member = as_path(member);
        let path = archive.with_file_name("").join(member);
        let named_by = |failure: Failure| {
            failure.note(format_args!(
                "the thin archive {} names it",
                archive.display()
            ))
        };
        match Kind::of(&path).map_err(named_by)? {
            Kind::ThinArchive => members.extend(thin_members(&path, nesting)?),
            kind @ (Kind::Object(_) | Kind::Archive) => {
                let name = format!("{}({})", archive.display(), member.display());
                members.push((
                    Input {
                        name,
                        origin: Origin::File(path),
                    },
                    kind,
                ));
            }
            // As in an ordinary archive.
            Kind::Script | Kind::Other => {}
        }
    }
    nesting.leave();
    Ok(members)
}

/// `inputs` with each thin archive replaced by its members, or `None` if there is no such archive.
pub(crate) fn expand_thin_archives(inputs: &[Input]) -> Result<Option<Vec<Input>>> {
    let mut nesting = Nesting::default();
    let mut expanded = Vec::new();
    let mut found = false;
    let is_thin = |path: &&Path| matches!(Kind::of(path), Ok(Kind::ThinArchive));
    for input in inputs {
        if let Some(archive) = input.path().filter(is_thin) {
            found = true;
            expanded.extend(
                thin_members(archive, &mut nesting)?
                    .into_iter()
                    .map(|(member, _)| member),
            );
        } else {
            expanded.push(input.clone());
        }
    }
    Ok(found.then_some(expanded))
}
