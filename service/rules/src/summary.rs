//! What a file says about its target, for any toolchain.
//!
//! A file becomes several records. [`FileSummary`] is small and every rule reads it. The others are
//! bulky and few rules need them; each holds one entry for every module of the summary, in order:
//! [`FunctionTable`], [`Symbols`], [`References`] and [`Interfaces`].

mod assumptions;
mod code;
mod elf;
mod ir;
mod names;
mod references;
mod stored;
mod string;
mod symbol_table;
mod symbols;

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

pub use assumptions::*;
pub use code::*;
pub use elf::*;
pub use ir::*;
pub use names::*;
pub use references::*;
pub use stored::{from_bytes, to_bytes};
pub use string::Str;
pub use symbol_table::SymbolTable;
pub use symbols::*;

use crate::{Text, TextPart, text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct FileSummary {
    /// One for a plain file; for an archive, its ELF and bitcode members in order.
    pub modules: Vec<ModuleSummary>,
}

impl FileSummary {
    /// The file's modules, as the input at position `input` of a request.
    pub fn modules_at(&self, input: usize) -> impl Iterator<Item = Module<'_>> {
        let numbered = self.modules.iter().enumerate();
        numbered.map(move |(index, summary)| Module {
            input,
            index,
            summary,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub struct ModuleSummary {
    /// The name within the archive, for a member.
    pub member: Option<Str>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, GetSize)]
pub enum Body {
    Ir(IrSummary),
    Elf(ElfSummary),
}

/// A module of a request. In a [`Text`] it reads `main.o` or `libc.a(printf.o)`.
#[derive(Clone, Copy, Debug)]
pub struct Module<'a> {
    /// The file's position in the request.
    pub input: usize,
    /// The module's position in its file, and so in the file's other records.
    pub index: usize,
    pub summary: &'a ModuleSummary,
}

impl<'a> Module<'a> {
    /// What identifies the module, and orders it among the others.
    pub fn place(self) -> (usize, usize) {
        (self.input, self.index)
    }

    pub fn ir(self) -> Option<&'a IrSummary> {
        match &self.summary.body {
            Body::Ir(ir) => Some(ir),
            Body::Elf(_) => None,
        }
    }

    /// Whether it asks the linker for libraries, as `#pragma comment(lib, …)` does.
    pub(crate) fn names_libraries(self) -> bool {
        match &self.summary.body {
            Body::Ir(ir) => ir.names_libraries,
            Body::Elf(elf) => elf.names_libraries,
        }
    }

    /// Whether its code goes into a link's output, as that of a shared library does not.
    pub(crate) fn is_linked_in(self) -> bool {
        self.elf().is_none_or(|elf| elf.kind.is_relocatable())
    }

    pub fn elf(self) -> Option<&'a ElfSummary> {
        match &self.summary.body {
            Body::Elf(elf) => Some(elf),
            Body::Ir(_) => None,
        }
    }
}

impl PartialEq for Module<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.place() == other.place()
    }
}

impl Eq for Module<'_> {}

impl TextPart for Module<'_> {
    fn append_to(&self, text: &mut Text) {
        text.push(&Text::input(self.input));
        if let Some(member) = &self.summary.member {
            text.push(&text!["(", member, ")"]);
        }
    }
}

impl TextPart for Str {
    fn append_to(&self, text: &mut Text) {
        text.push(&**self);
    }
}

impl From<Module<'_>> for Text {
    fn from(module: Module<'_>) -> Self {
        text![module]
    }
}
