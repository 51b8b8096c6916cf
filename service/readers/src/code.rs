//! The code record of a module of any format, whole or in parts.

use subtarget_rules::summary::{CodeRecord, Paths, Startup, Survey};

use crate::format::Format;
use crate::ir_text::decode_text;

/// Which parts of a module's code record to make. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Startup,
    /// A finished file that uses an extension gets its paths too, since they share most work.
    Survey,
    Paths,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct CodeParts {
    pub startup: Startup,
    pub survey: Survey,
    pub paths: Option<Paths>,
}

/// Reads a plain file or one archive member. This never fails: what cannot be read is named in the
/// survey, so that the module's other records stand.
pub fn read_code(module: &[u8], depth: Depth) -> CodeParts {
    // Bitcode spells the names of its globals out, so its bodies can stay unread.
    let has = |bytes: &[u8], name: &str| memchr::memmem::find(bytes, name.as_bytes()).is_some();
    let has_constructors = match Format::of(module) {
        Format::Elf => return crate::elf::code::read(module, depth),
        Format::Bitcode => has(module, "llvm.global_ctors"),
        _ => has(&decode_text(module), "@llvm.global_ctors"),
    };
    CodeParts {
        startup: match has_constructors {
            true => Startup::RunsConstructors,
            false => Startup::NothingOfNote,
        },
        ..CodeParts::default()
    }
}

pub(crate) fn record(module: &[u8]) -> CodeRecord {
    let CodeParts {
        startup,
        survey,
        paths,
    } = read_code(module, Depth::Paths);
    CodeRecord::new(startup, survey, &paths.unwrap_or_default())
}
