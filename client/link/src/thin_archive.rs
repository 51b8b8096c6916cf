//! The files that a thin archive stands for.

use std::path::{Path, PathBuf};

use subtarget_readers::ThinArchive;

use crate::error::{Error, Result};
use crate::files::Kind;
use crate::nesting::{Nesting, as_path};
use crate::stand_ins::StandIns;

/// An object or an ordinary archive that a thin archive names.
#[derive(Clone)]
pub struct ThinMember {
    /// Such as "libthin.a(util.o)".
    pub name: String,
    pub path: PathBuf,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) struct Members {
    pub(crate) members: Vec<ThinMember>,
    pub(crate) has_index: bool,
}

/// The members of the file, or `None` if it is no thin archive.
pub fn thin_archive_members(
    path: &Path,
    stand_ins: &dyn StandIns,
) -> Result<Option<Vec<ThinMember>>> {
    if !matches!(Kind::among(stand_ins, path), Ok(Kind::ThinArchive)) {
        return Ok(None);
    }
    Ok(Some(
        read(path, &mut Nesting::default(), stand_ins)?.members,
    ))
}

pub(crate) fn read(
    archive: &Path,
    nesting: &mut Nesting,
    stand_ins: &dyn StandIns,
) -> Result<Members> {
    if let Some(names) = stand_ins.thin_archive(archive) {
        // A stand-in has the members of any archive within it as its own.
        let members = names.iter().map(|name| member(archive, name, Kind::Other));
        return Ok(Members {
            members: members.collect(),
            has_index: true,
        });
    }
    nesting.within(archive, |content, nesting| {
        let listed = ThinArchive::parse(content).map_err(|error| Error::in_file(archive, error))?;
        let mut members = Vec::new();
        for name in listed.members.into_iter().map(as_path) {
            let path = archive.with_file_name("").join(name);
            let named_by = |error: Error| {
                error.note(format!("the thin archive {} names it", archive.display()))
            };
            match Kind::among(stand_ins, &path).map_err(named_by)? {
                Kind::ThinArchive => members.extend(read(&path, nesting, stand_ins)?.members),
                // Linkers pass over such members, as they do in an ordinary archive.
                Kind::Script | Kind::Other if path.exists() => {}
                kind => members.push(member(archive, name, kind)),
            }
        }
        let has_index = listed.has_index;
        Ok(Members { members, has_index })
    })
}

fn member(archive: &Path, name: &Path, kind: Kind) -> ThinMember {
    ThinMember {
        name: format!("{}({})", archive.display(), name.display()),
        path: archive.with_file_name("").join(name),
        kind,
    }
}
