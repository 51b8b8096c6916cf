//! Whether an Arm file has code for Arm state. Its build attributes say only that it may.

use object::read::elf::{FileHeader, Sym};
use object::{Endianness, elf};

use super::File;
use crate::error::Result;

impl<H: FileHeader<Endian = Endianness>> File<'_, H> {
    pub(super) fn has_arm_state_code(&self) -> Result<bool> {
        if self.header.e_machine(self.endian) != elf::EM_ARM {
            return Ok(false);
        }
        // The address of a Thumb function is odd.
        let is_arm_function = |symbol: &H::Sym| {
            let address: u64 = symbol.st_value(self.endian).into();
            symbol.st_type() == elf::STT_FUNC
                && symbol.st_shndx(self.endian) != elf::SHN_UNDEF
                && address.is_multiple_of(2)
        };
        let table = self.table(elf::SHT_SYMTAB)?;
        let is_marked = |mark: u8| {
            let mut names = table
                .symbols
                .iter()
                .map(|symbol| table.names.from(symbol.st_name(self.endian)));
            names.any(|name| matches!(name, [b'$', own, b'\0' | b'.', ..] if *own == mark))
        };
        if is_marked(b'a') || is_marked(b't') {
            return Ok(is_marked(b'a'));
        }
        Ok(table
            .symbols
            .iter()
            .chain(self.table(elf::SHT_DYNSYM)?.symbols)
            .any(is_arm_function))
    }
}
