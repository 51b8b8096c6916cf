//! Lists the files that a thin archive names.

use std::collections::HashSet;

pub(crate) const MAGIC: &[u8] = b"!<thin>\n";

const HEADER_SIZE: usize = 60;
const LONGEST_PATH: usize = 4096;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the thin archive is damaged at offset {0}")]
pub(crate) struct Error(pub(crate) usize);

/// The members' paths, each once, in order. Relative ones start from the archive's folder.
pub(crate) fn members(archive: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut rest = archive.strip_prefix(MAGIC).ok_or(Error(0))?;
    let mut long_names: &[u8] = &[];
    let mut members = Vec::new();
    while !rest.is_empty() {
        let offset = archive.len() - rest.len();
        let (name, size, after) = header(rest).ok_or(Error(offset))?;
        rest = after;
        // Only the tables have their bytes in the archive.
        if let b"/" | b"/SYM64/" | b"//" = name {
            let (table, after) = rest.split_at_checked(size).ok_or(Error(offset))?;
            rest = after.get(size % 2..).unwrap_or_default();
            if name == b"//" {
                long_names = table;
            }
        } else {
            members.push(path(name, long_names).ok_or(Error(offset))?);
        }
    }
    let mut seen = HashSet::new();
    members.retain(|member| seen.insert(*member));
    Ok(members)
}

fn header(bytes: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_SIZE>()?;
    let size = number(header[48..58].trim_ascii())?;
    let name = header[..16].trim_ascii_end();
    header.ends_with(b"`\n").then_some((name, size, rest))
}

/// A name is `NAME/` or `/OFFSET`. GNU ar writes `/OFFSET:POSITION` for each member of an ordinary
/// archive that was added to the thin one; the path is then that of the ordinary archive.
fn path<'a>(name: &'a [u8], long_names: &'a [u8]) -> Option<&'a [u8]> {
    let name = match name.strip_prefix(b"/") {
        Some(reference) => {
            let offset = number(reference.split(|byte| !byte.is_ascii_digit()).next()?)?;
            let tail = long_names.get(offset..)?;
            let end = tail
                .iter()
                .take(LONGEST_PATH)
                .position(|&byte| byte == b'\n')?;
            &tail[..end]
        }
        None => name,
    };
    Some(name.strip_suffix(b"/").unwrap_or(name)).filter(|path| !path.is_empty())
}

fn number(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.parse().ok()
}
