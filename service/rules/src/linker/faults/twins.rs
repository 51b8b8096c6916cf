//! Definitions that stand for the same declaration as a missing symbol, under another name.

use crate::linker::symbols::{SymbolId, Table};
use crate::linker::units::UnitId;
use crate::summary::unversioned;
use crate::symbol_names::demangled;

/// Demangling is slow, and a common identifier is part of many names.
const MOST_DEMANGLED: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Difference {
    StringAbi,
    CxxLibrary,
    Linkage,
    Version,
}

impl Difference {
    /// What follows the twin's name in a message, and the help.
    pub(super) fn explain(self) -> (&'static str, &'static str) {
        match self {
            Self::StringAbi => (
                ", its twin under the other std::string ABI",
                "build both sides with the same value of -D_GLIBCXX_USE_CXX11_ABI",
            ),
            Self::CxxLibrary => (
                ", its twin under another C++ library",
                "build both sides with the same -stdlib",
            ),
            Self::Linkage => (
                ", its twin under the other of C and C++ linkage",
                "declare it `extern \"C\"` wherever C++ sees it",
            ),
            Self::Version => (
                " in another version",
                "link with the release of that library which the user was built against, or rebuild the user",
            ),
        }
    }
}

pub(super) fn find(table: &Table, missing: SymbolId) -> Option<(UnitId, SymbolId, Difference)> {
    let name = table.name(missing);
    let bare = unversioned(name);
    let spelled = demangled(bare);
    let plain = spelled.as_deref().map(without_library_marks);
    let identifier = plain.as_deref().map_or(bare, last_identifier);
    let mangled_identifier = format!("{}{identifier}", identifier.len());
    let finder = memchr::memmem::Finder::new(&mangled_identifier);
    let (mut budget, cxx_function) = (MOST_DEMANGLED, format!("_Z{mangled_identifier}"));
    let marks = |name: &str| (name.contains("cxx11"), name.contains("St3__1"));
    let own_marks = marks(bare);
    let mut difference = |other: &str| {
        let other = unversioned(other);
        if other == bare {
            return Some(Difference::Version);
        }
        match &plain {
            None => other
                .starts_with(&cxx_function)
                .then_some(Difference::Linkage),
            Some(_) if other == identifier && bare.starts_with(&cxx_function) => {
                Some(Difference::Linkage)
            }
            Some(plain) => {
                let its_marks = finder
                    .find(other.as_bytes())
                    .map(|_| marks(other))
                    .filter(|&it| it != own_marks)?;
                budget = budget.checked_sub(1)?;
                (without_library_marks(&demangled(other)?) == *plain).then_some(
                    match its_marks.1 == own_marks.1 {
                        true => Difference::StringAbi,
                        false => Difference::CxxLibrary,
                    },
                )
            }
        }
    };
    let mut definitions = (0..table.units.len()).flat_map(|unit| {
        table
            .definitions_of(unit)
            .map(move |entry| (unit, entry.id()))
    });
    definitions.find_map(|(unit, id)| {
        Some((
            unit,
            id,
            difference(table.name(id)).filter(|_| !name.is_empty())?,
        ))
    })
}

/// A demangled name as it reads under any C++ library and any of libstdc++'s ABIs.
fn without_library_marks(spelled: &str) -> String {
    let marks = [" ", "__cxx11::", "__1::", "[abi:cxx11]"];
    let plain = marks
        .iter()
        .fold(spelled.to_owned(), |plain, mark| plain.replace(mark, ""));
    plain.replace(
        "basic_string<char,std::char_traits<char>,std::allocator<char>>",
        "string",
    )
}

/// The last identifier before any parameters or template arguments, which both twins must spell.
fn last_identifier(spelled: &str) -> &str {
    let path = spelled.split(['(', '<']).next().unwrap_or_default();
    let mut parts = path.rsplit("::").map(|part| part.trim_start_matches('~'));
    parts
        .find(|part| !part.starts_with("operator"))
        .unwrap_or("basic_string")
}
