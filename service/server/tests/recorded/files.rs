//! The files that the questions are about, each made from a few words.

use std::iter::once;
use std::path::Path;

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, Object as _, ObjectSymbol as _, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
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

/// An archive whose index lists what its ELF members define.
pub(crate) fn archive(name: &str, members: impl IntoIterator<Item = v1::Module>) -> v1::Module {
    let entry = |name: &str, content: &[u8]| {
        let header = format!("{:48}{:<10}`\n", format!("{name}/"), content.len());
        [header.as_bytes(), content, &b"\n"[..content.len() % 2]].concat()
    };
    let (mut body, mut offsets, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for member in members {
        let Some(Source::Content(content)) = member.source else {
            unreachable!("every file here is made by `module`")
        };
        let file = object::File::parse(&*content).ok();
        let symbols = file.iter().flat_map(|file| file.symbols());
        for symbol in symbols.filter(|it| it.is_global() && !it.is_undefined()) {
            offsets.push(body.len());
            names.extend([symbol.name_bytes().unwrap(), b"\0"].concat());
        }
        body.extend(entry(&member.name, &content));
    }
    let index = |start: usize| {
        let numbers = once(offsets.len()).chain(offsets.iter().map(|offset| start + offset));
        let numbers = numbers.flat_map(|number| (number as u32).to_be_bytes());
        let content = Vec::from_iter(numbers.chain(names.iter().copied()));
        [&b"!<arch>\n"[..], &entry("", &content)].concat()
    };
    module(name, [index(index(0).len()), body].concat())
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

/// A relocatable ELF file with one function, which all its symbols name.
pub(crate) struct Elf(Object<'static>);

impl Elf {
    pub(crate) fn new(architecture: Architecture, e_flags: u32) -> Self {
        Self::beginning_with(&[], architecture, e_flags)
    }

    /// The function runs `instructions` and returns.
    pub(crate) fn beginning_with(
        instructions: &[u8],
        architecture: Architecture,
        e_flags: u32,
    ) -> Self {
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        object.flags = FileFlags::Elf {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_flags: elf::FileFlags(e_flags),
        };
        let end: &[u8] = match architecture {
            Architecture::Aarch64 => &[0xc0, 0x03, 0x5f, 0xd6],
            _ => &[0x90, 0x90, 0x90, 0xc3],
        };
        let text = object.section_id(StandardSection::Text);
        object.append_section_data(text, &[instructions, end].concat(), 4);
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
        let text = self.0.section_id(StandardSection::Text);
        let size = self.0.section(text).data().len() as u64;
        for word in words.split_whitespace() {
            let (section, kind) = match &word[..1] {
                ">" | "?" => (SymbolSection::Undefined, SymbolKind::Unknown),
                "=" => (SymbolSection::Common, SymbolKind::Data),
                _ => (SymbolSection::Section(text), SymbolKind::Text),
            };
            self.0.add_symbol(Symbol {
                name: word.trim_start_matches(['~', '=', '>', '?']).into(),
                value: if kind == SymbolKind::Data { 4 } else { 0 },
                size,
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
