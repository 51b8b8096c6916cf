//! The files that the questions are about, each made from a few words.

use std::path::Path;

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};
use subtarget_proto::v1::{self, module::Source};

pub(crate) const SOFT_FLOAT: u32 = 0;
pub(crate) const DOUBLE_FLOAT: u32 = 4;
pub(crate) const RV64G: &str = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0";

pub(crate) fn module(name: &str, bytes: impl Into<Vec<u8>>) -> v1::Module {
    v1::Module {
        name: name.into(),
        source: Some(Source::Content(bytes.into().into())),
    }
}

/// A file of the repository, under its own name.
pub(crate) fn committed(path: &str) -> v1::Module {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let name = path.rsplit('/').next().unwrap();
    module(name, std::fs::read(root.join(path)).unwrap())
}

pub(crate) fn fixture(name: &str) -> v1::Module {
    committed(&format!("service/readers/tests/fixtures/{name}"))
}

/// An archive without an index.
pub(crate) fn archive(name: &str, members: impl IntoIterator<Item = v1::Module>) -> v1::Module {
    let mut bytes = b"!<arch>\n".to_vec();
    for member in members {
        let Some(Source::Content(content)) = member.source else {
            unreachable!("every file here is made by `module`")
        };
        bytes.extend(format!("{:48}{:<10}`\n", member.name + "/", content.len()).bytes());
        bytes.extend(content);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    module(name, bytes)
}

/// IR text. `flags` are module flags without their braces, and `body` is the rest.
pub(crate) fn ir(name: &str, triple: &str, flags: &[&str], body: &str) -> v1::Module {
    let numbers = Vec::from_iter((0..flags.len()).map(|at| format!("!{at}"))).join(", ");
    let nodes = flags.iter().enumerate();
    let nodes = String::from_iter(nodes.map(|(at, flag)| format!("!{at} = !{{{flag}}}\n")));
    let text = format!(
        "target triple = \"{triple}\"\n{body}\n!llvm.module.flags = !{{{numbers}}}\n{nodes}"
    );
    module(name, text)
}

/// A relocatable ELF file whose code is four bytes long.
pub(crate) struct Elf(Object<'static>);

impl Elf {
    pub(crate) fn new(architecture: Architecture, e_flags: u32) -> Self {
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        object.flags = FileFlags::Elf {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_flags: elf::FileFlags(e_flags),
        };
        let code: &[u8] = match architecture {
            Architecture::Aarch64 => &[0xc0, 0x03, 0x5f, 0xd6],
            _ => &[0x90, 0x90, 0x90, 0xc3],
        };
        let text = object.section_id(StandardSection::Text);
        object.append_section_data(text, code, 4);
        Self(object)
    }

    /// `numbers` are further build attributes.
    pub(crate) fn riscv(e_flags: u32, isa: &str, numbers: &[[u8; 2]]) -> Self {
        let tags = [&[5], isa.as_bytes(), &[0], numbers.as_flattened()].concat();
        Self::new(Architecture::Riscv64, e_flags).attributes(".riscv.attributes", "riscv", &tags)
    }

    pub(crate) fn arm(numbers: &[[u8; 2]]) -> Self {
        let object = Self::new(Architecture::Arm, 0x0500_0000);
        object.attributes(".ARM.attributes", "aeabi", numbers.as_flattened())
    }

    fn attributes(mut self, section: &str, vendor: &str, tags: &[u8]) -> Self {
        let length = |bytes: usize| (bytes as u32).to_le_bytes();
        let file = [&[1][..], &length(5 + tags.len()), tags].concat();
        let subsection = length(5 + vendor.len() + file.len());
        let content = [&b"A"[..], &subsection, vendor.as_bytes(), &[0], &file].concat();
        let id = self
            .0
            .add_section(vec![], section.into(), SectionKind::Other);
        *self.0.section_flags_mut(id) = object::SectionFlags::Elf {
            sh_type: elf::SHT_RISCV_ATTRIBUTES,
            sh_flags: Default::default(),
        };
        self.0.set_section_data(id, content, 1);
        self
    }

    pub(crate) fn property(mut self, tag: u32, word: u32) -> Self {
        self.0
            .add_elf_gnu_property_u32(elf::GnuPropertyType(tag), word);
        self
    }

    /// `f` is defined, `~f` is weak, `=f` is common, `>f` is needed and `?f` is a weak reference.
    pub(crate) fn symbols(mut self, words: &str) -> Self {
        let text = SymbolSection::Section(self.0.section_id(StandardSection::Text));
        for word in words.split_whitespace() {
            let (section, kind) = match &word[..1] {
                ">" | "?" => (SymbolSection::Undefined, SymbolKind::Unknown),
                "=" => (SymbolSection::Common, SymbolKind::Data),
                _ => (text, SymbolKind::Text),
            };
            self.0.add_symbol(Symbol {
                name: word.trim_start_matches(['~', '=', '>', '?']).into(),
                value: if kind == SymbolKind::Data { 4 } else { 0 },
                size: 4,
                kind,
                scope: SymbolScope::Dynamic,
                weak: word.starts_with(['~', '?']),
                section,
                flags: SymbolFlags::None,
            });
        }
        self
    }

    pub(crate) fn named(self, name: &str) -> v1::Module {
        module(name, self.0.write().unwrap())
    }
}
