//! Static libraries and rlibs, in the GNU and BSD forms.

use object::read::archive::ArchiveFile;

use crate::bytes::lossy;
use crate::error::{ReadError, Result, bail};
use crate::format::Format;
use crate::{Context, Facts, read_module};

/// As for a path. Answers repeat the name wherever they mention the member.
const MAX_NAME: usize = 4096;

/// Adds the archive's ELF and bitcode members to `facts`.
pub(crate) fn read(bytes: &[u8], context: &mut Context, facts: &mut Facts) -> Result<()> {
    let damaged = |offset: u64| {
        ReadError::new(format_args!(
            "the archive is truncated or damaged after offset {offset}"
        ))
    };
    let mut end_of_last = object::archive::MAGIC.len() as u64;
    let archive = ArchiveFile::parse(bytes).map_err(|_| damaged(end_of_last))?;
    let mut members = archive.members().peekable();
    // An archive that is cut off within its index would otherwise pass for an empty one.
    if members.peek().is_none() && archive.symbols().is_err() {
        return Err(damaged(end_of_last));
    }
    for member in members {
        let member = member.map_err(|_| damaged(end_of_last))?;
        if member.name().len() > MAX_NAME {
            bail!("a member's name is longer than {MAX_NAME} bytes");
        }
        context.budget.charge(member.name().len())?;
        let name = lossy(member.name());
        let Ok(data) = member.data(bytes) else {
            return Err(ReadError::new("the archive ends within this member").in_member(&name));
        };
        end_of_last = member.file_range().0 + member.size();
        // Linkers pass over other members. Mach-O is refused, because its code would go unchecked.
        let format = Format::of(data);
        if matches!(format, Format::Elf | Format::Bitcode | Format::MachO) {
            let module = read_module(format, data, context).map_err(|why| why.in_member(&name))?;
            facts.push(Some(name.into()), module, context.parts);
        }
    }
    Ok(())
}
