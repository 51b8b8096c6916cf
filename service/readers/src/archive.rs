//! Static libraries and rlibs, in the GNU, BSD and thin forms.

use std::ops::Range;

use foldhash::HashSet;
use object::archive::{Header, MAGIC, TERMINATOR, THIN_MAGIC};
use object::read::archive::ArchiveFile;
use subtarget_rules::ir_type::lexer::decimal;
use subtarget_rules::summary::{Listing, Symbols};

use crate::budget::Budget;
use crate::error::{ReadError, Result, bail};
use crate::format::Format;

/// A member's name may be as long as a path. Answers repeat it wherever they mention the member.
const MAX_NAME: usize = 4096;

pub(crate) struct Member<'a> {
    pub(crate) name: &'a str,
    /// The member's header begins somewhere from here on, and before its data.
    end_of_previous: u64,
    pub(crate) data: Range<usize>,
}

/// Counts members of any format, up to any damage.
pub(crate) fn member_count(bytes: &[u8]) -> usize {
    ArchiveFile::parse(bytes).map_or(0, |it| it.members().map_while(Result::ok).count())
}

/// Calls `read` with each member that holds code.
pub(crate) fn for_each_member(
    bytes: &[u8],
    budget: &Budget,
    mut read: impl FnMut(&Member) -> Result<()>,
) -> Result<()> {
    let damaged = |offset: u64| {
        ReadError::damaged(format_args!(
            "the archive is truncated or damaged after offset {offset}"
        ))
    };
    let mut end_of_last = MAGIC.len() as u64;
    let archive = ArchiveFile::parse(bytes).map_err(|_| damaged(end_of_last))?;
    let mut members = archive.members().peekable();
    // An archive that is cut off within its index would otherwise pass for an empty one.
    if members.peek().is_none() && archive.symbols().is_err() {
        return Err(damaged(end_of_last));
    }
    for member in members {
        let member = member.map_err(|_| damaged(end_of_last))?;
        if member.name().len() > MAX_NAME {
            bail!(OverLimit: "a member's name is longer than {MAX_NAME} bytes");
        }
        budget.charge(member.name().len())?;
        let name = String::from_utf8_lossy(member.name());
        let Ok(data) = member.data(bytes) else {
            return Err(ReadError::damaged("the archive ends within this member").in_member(&name));
        };
        let start = member.file_range().0;
        let found = Member {
            name: &name,
            end_of_previous: end_of_last,
            data: start as usize..start as usize + data.len(),
        };
        end_of_last = start + member.size();
        if Format::of(data).is_archive_member() {
            read(&found).map_err(|why| why.in_member(&name))?;
        }
    }
    Ok(())
}

/// The offsets of the members that an archive's index lists, sorted; `None` without an index.
pub(crate) struct Index(Option<Vec<u64>>);

impl Index {
    pub(crate) fn read(bytes: &[u8]) -> Self {
        let symbols = ArchiveFile::parse(bytes).and_then(|archive| archive.symbols());
        Self(symbols.ok().flatten().map(|symbols| {
            // Without GCC's plugin, `ar` lists only this marker of a slim object.
            let symbols = symbols.map_while(Result::ok);
            let listed = symbols.filter(|symbol| symbol.name() != b"__gnu_lto_slim");
            let mut offsets: Vec<u64> = listed.map(|symbol| symbol.offset().0).collect();
            offsets.sort_unstable();
            offsets
        }))
    }

    pub(crate) fn listing(&self, member: &Member, symbols: &Symbols) -> Listing {
        let Some(offsets) = &self.0 else {
            return Listing::NoIndex;
        };
        let next = offsets.get(offsets.partition_point(|&it| it < member.end_of_previous));
        let mut table = symbols
            .lto
            .as_ref()
            .map_or(symbols, |lto| &lto.symbols)
            .table
            .iter();
        if next.is_some_and(|&offset| offset < member.data.start as u64)
            || table.all(|(_, symbol)| symbol.kind.is_reference())
        {
            Listing::Listed
        } else {
            Listing::Unlisted
        }
    }
}

/// An archive that only names its members.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ThinArchive<'a> {
    /// The members' paths, each once, in order. Relative ones start from the archive's folder.
    pub members: Vec<&'a [u8]>,
    pub has_index: bool,
}

impl<'a> ThinArchive<'a> {
    // `ArchiveFile` refuses the names that GNU ar gives to the members of a nested archive.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ReadError> {
        let damaged = |rest: &[u8]| {
            let offset = bytes.len() - rest.len();
            ReadError::damaged(format_args!(
                "the thin archive is damaged at offset {offset}"
            ))
        };
        let (mut archive, mut long_names) = (Self::default(), &[][..]);
        let mut rest = (bytes.strip_prefix(&THIN_MAGIC)).ok_or_else(|| damaged(bytes))?;
        while !rest.is_empty() {
            rest = (archive.entry(rest, &mut long_names)).ok_or_else(|| damaged(rest))?;
        }
        let mut seen = HashSet::default();
        archive.members.retain(|member| seen.insert(*member));
        Ok(archive)
    }

    /// Takes in the entry at the front of `bytes`, and returns what follows it.
    fn entry(&mut self, bytes: &'a [u8], long_names: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (header, rest) = object::pod::from_bytes::<Header>(bytes).ok()?;
        let size = decimal(header.size.trim_ascii()).filter(|_| header.terminator == TERMINATOR)?;
        // Only the tables have their bytes in the archive.
        let table = rest.split_at_checked(size as usize);
        match header.name.trim_ascii_end() {
            b"/" | b"/SYM64/" => self.has_index = true,
            b"//" => *long_names = table?.0,
            name => {
                self.members.push(path(name, long_names)?);
                return Some(rest);
            }
        }
        Some(table?.1.get(size as usize % 2..).unwrap_or_default())
    }
}

/// A name is `NAME/` or `/OFFSET`. GNU ar writes `/OFFSET:POSITION` for each member of an ordinary
/// archive that was added to the thin one; the path is then that of the ordinary archive.
fn path<'a>(mut name: &'a [u8], long_names: &'a [u8]) -> Option<&'a [u8]> {
    if let Some(reference) = name.strip_prefix(b"/") {
        let offset = decimal(reference.split(|byte| !byte.is_ascii_digit()).next()?)?;
        let tail = long_names.get(offset as usize..)?;
        name = &tail[..memchr::memchr(b'\n', tail.get(..MAX_NAME).unwrap_or(tail))?];
    }
    Some(name.strip_suffix(b"/").unwrap_or(name)).filter(|path| !path.is_empty())
}
