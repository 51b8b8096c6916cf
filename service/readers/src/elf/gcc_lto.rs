//! The sections in which GCC keeps its intermediate code's symbols, version and options.

use object::Endianness;
use object::read::elf::{FileHeader, SectionHeader};
use subtarget_rules::summary::{
    EmbeddedLto, Gap, LtoCompiler, Str, Symbol, SymbolKind, Visibility,
};

use super::{File, damaged};
use crate::budget::Budget;
use crate::bytes::Bytes;
use crate::error::Result;
use crate::symbols_builder::SymbolsBuilder;

impl<'a, H: FileHeader<Endian = Endianness>> File<'a, H> {
    /// A partial link leaves several sets of these sections in one file.
    pub(super) fn gcc_lto(&self, budget: &Budget) -> Result<Option<EmbeddedLto>> {
        let (endian, names) = (self.endian, self.section_names()?);
        let mut builder = SymbolsBuilder::default();
        let (mut tables, mut version, mut options) = (vec![], None, vec![]);
        for section in self.real_sections() {
            let Some(name) = (names.from(section.sh_name(endian))).strip_prefix(b".gnu.lto_.")
            else {
                continue;
            };
            let data = self.data(section)?;
            budget.charge(data.len())?;
            if name.starts_with(b"symtab") {
                tables.push(data);
            } else if name.starts_with(b"asm") {
                builder.note(Gap::ModuleAssembly);
            } else if name.starts_with(b"opts") {
                budget.charge_for::<Str>(data.len() / 3)?;
                options.extend(quoted_words(data));
            } else if let (true, &[a, b, c, d, ..]) = (name.starts_with(b"lto."), data) {
                // The version is a small number, in the byte order of the compiler's host.
                let half = if a == 0 {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                version = version.or(Some((half([a, b]), half([c, d]))));
            }
        }
        if tables.is_empty() {
            return Ok(None);
        }
        for table in tables {
            add_symbols(table, &mut builder).ok_or_else(|| damaged("LTO symbol table"))?;
        }
        Ok(Some(EmbeddedLto {
            compiler: LtoCompiler::Gcc { version, options },
            symbols: builder.symbols,
        }))
    }
}

/// An entry is a name, a group's name, a kind, a visibility, a size and a slot.
fn add_symbols(table: &[u8], builder: &mut SymbolsBuilder) -> Option<()> {
    let mut table = Bytes::new(table, Endianness::Little);
    while !table.is_empty() {
        let (name, group) = (table.c_string()?, table.c_string()?);
        let (kind, visibility, _size_and_slot) = (table.u8()?, table.u8()?, table.take(12)?);
        let kind = match kind {
            0 => SymbolKind::Defined,
            1 => SymbolKind::WeakDefined,
            2 => SymbolKind::Undefined,
            3 => SymbolKind::WeakUndefined,
            4 => SymbolKind::Common,
            _ => return None,
        };
        let symbol = Symbol {
            visibility: match visibility {
                0 => Visibility::Default,
                1 => Visibility::Protected,
                _ => Visibility::Hidden,
            },
            comdat: (!group.is_empty()).then(|| builder.comdat(group, name)),
            ..kind.into()
        };
        builder.push_versioned(name, symbol);
    }
    Some(())
}

/// Options are quoted as for a shell: `'-O2' '-Dit'\''s'`.
fn quoted_words(text: &[u8]) -> Vec<Str> {
    let text = String::from_utf8_lossy(text).replace('\0', " ");
    let words = text
        .trim()
        .strip_prefix('\'')
        .and_then(|it| it.strip_suffix('\''));
    let words = words.into_iter().flat_map(|words| words.split("' '"));
    words
        .map(|word| word.replace(r"'\''", "'").into())
        .collect()
}
