//! The files that a thin archive stands for.

use std::path::{Path, PathBuf};

use subtarget_readers::ThinArchive;

use crate::error::{Error, Result};
use crate::files::Kind;
use crate::nesting::{Nesting, as_path};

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
pub fn thin_archive_members(path: &Path) -> Result<Option<Vec<ThinMember>>> {
    if !matches!(Kind::of(path), Ok(Kind::ThinArchive)) {
        return Ok(None);
    }
    Ok(Some(
        read(path, &mut Nesting::default(), &Kind::of)?.members,
    ))
}

pub(crate) fn read(
    archive: &Path,
    nesting: &mut Nesting,
    kind_of: &dyn Fn(&Path) -> Result<Kind>,
) -> Result<Members> {
    nesting.within(archive, |content, nesting| {
        let listed = ThinArchive::parse(content).map_err(|error| Error::in_file(archive, error))?;
        let mut members = Vec::new();
        for member in listed.members.into_iter().map(as_path) {
            let path = archive.with_file_name("").join(member);
            let archive = archive.display();
            let named_by =
                |error: Error| error.note(format!("the thin archive {archive} names it"));
            match kind_of(&path).map_err(named_by)? {
                Kind::ThinArchive => members.extend(read(&path, nesting, kind_of)?.members),
                // Linkers pass over such members, as they do in an ordinary archive.
                Kind::Script | Kind::Other if path.exists() => {}
                kind => {
                    let name = format!("{archive}({})", member.display());
                    members.push(ThinMember { name, path, kind });
                }
            }
        }
        let has_index = listed.has_index;
        Ok(Members { members, has_index })
    })
}
