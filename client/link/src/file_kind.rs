//! How a linker takes a file, and the members that a thin archive stands for.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use subtarget_readers::{ElfHeader, ElfKind, Format, ThinArchive, decode_text};

use crate::error::{Error, Result};
use crate::nesting::{Nesting, as_path};
use crate::script;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Object,
    SharedLibrary,
    Archive,
    ThinArchive,
    Script,
    /// The readers will accept it, as they do IR text, or refuse it.
    Other,
}

impl Kind {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::in_file(path, error);
        // A pipe can be opened and read only once, which is for the readers to do.
        if path.metadata().map_err(unreadable)?.file_type().is_fifo() {
            return Ok(Self::Other);
        }
        let mut head = [0; 2048];
        let length = File::open(path).and_then(|mut file| file.read(&mut head));
        let head = &head[..length.map_err(unreadable)?];
        Ok(match Format::of(head) {
            _ if ElfHeader::parse(head).is_some_and(|elf| elf.kind == ElfKind::Shared) => {
                Self::SharedLibrary
            }
            Format::Archive => Self::Archive,
            Format::ThinArchive => Self::ThinArchive,
            format if format.is_archive_member() => Self::Object,
            _ if script::is_script(&decode_text(head)) => Self::Script,
            _ => Self::Other,
        })
    }
}

/// An object or an ordinary archive that a thin archive names.
pub struct ThinMember {
    /// Such as "libthin.a(util.o)".
    pub name: String,
    pub path: PathBuf,
    pub(crate) kind: Kind,
}

/// The members of the file, or `None` if it is no thin archive.
pub fn thin_archive_members(path: &Path) -> Result<Option<Vec<ThinMember>>> {
    let is_thin = matches!(Kind::of(path), Ok(Kind::ThinArchive));
    let members = is_thin.then(|| thin_members(path, &mut Nesting::default()));
    members.transpose()
}

pub(crate) fn thin_members(archive: &Path, nesting: &mut Nesting) -> Result<Vec<ThinMember>> {
    let content = nesting.enter(archive)?;
    let listed = ThinArchive::parse(&content).map_err(|error| Error::in_file(archive, error))?;
    let mut members = Vec::new();
    for member in listed.members.into_iter().map(as_path) {
        let path = archive.with_file_name("").join(member);
        let archive = archive.display();
        let named_by = |error: Error| error.note(format!("the thin archive {archive} names it"));
        match Kind::of(&path).map_err(named_by)? {
            Kind::ThinArchive => members.extend(thin_members(&path, nesting)?),
            // Linkers pass over such members, as they do in an ordinary archive.
            Kind::Script | Kind::Other => {}
            kind => {
                let name = format!("{archive}({})", member.display());
                members.push(ThinMember { name, path, kind });
            }
        }
    }
    nesting.leave();
    Ok(members)
}
