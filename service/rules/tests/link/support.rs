//! Links made of summaries that a few words describe.

use subtarget_rules::check::link::{
    self, InputState, Link, LinkInput, Linker, Unfollowed, Version,
};
use subtarget_rules::summary::{
    AttributeSection, AttributeSubsection, AttributeValue, Body, BuildAttribute, ElfKind,
    ElfSummary, FileSummary, FlagValue, Function, FunctionGroup, FunctionTable, IrForm, IrSummary,
    Lto, ModuleFlag, ModuleSummary, References, Symbols,
};
use subtarget_rules::{Severity, Text, Toolchain, is_sound, text};

use crate::notation;

const EM_ARM: u16 = 40;
const EM_RISCV: u16 = 243;
const DOUBLE_FLOAT: u32 = 4;

#[derive(Clone)]
pub(crate) struct File {
    name: String,
    summary: FileSummary,
    pub(crate) symbols: Vec<Symbols>,
    references: Vec<References>,
    functions: Vec<FunctionTable>,
    pub(crate) state: InputState<'static>,
}

/// `symbols` is in the [`notation`].
fn file(name: &str, symbols: &str, body: Body) -> File {
    let (symbols, references) = notation::parse(symbols);
    File {
        name: name.to_owned(),
        summary: FileSummary {
            modules: vec![ModuleSummary { member: None, body }],
        },
        symbols: vec![symbols],
        references: vec![references],
        functions: vec![FunctionTable::default()],
        state: InputState::default(),
    }
}

/// For riscv64 with the ABI lp64d.
pub(crate) fn object(name: &str, symbols: &str) -> File {
    let elf = ElfSummary {
        kind: ElfKind::Relocatable,
        is_64_bit: true,
        is_big_endian: false,
        machine: EM_RISCV,
        flags: DOUBLE_FLOAT,
        os_abi: 0,
        abi_version: 0,
        has_code: true,
        names_libraries: false,
        attribute_sections: [].into(),
        properties: Vec::new(),
    };
    file(name, symbols, Body::Elf(elf))
}

pub(crate) fn shared(name: &str, symbols: &str) -> File {
    object(name, symbols)
        .elf(|elf| elf.kind = ElfKind::Shared)
        .with(|file| file.symbols[0].dynamic = Some(Box::default()))
}

/// With these build attributes.
pub(crate) fn arm(name: &str, tags: &[(u64, u64)]) -> File {
    let tags = tags
        .iter()
        .map(|&(tag, value)| (tag, AttributeValue::Number(value)));
    object(name, "")
        .elf(|elf| (elf.machine, elf.is_64_bit, elf.flags) = (EM_ARM, false, 0x0500_0000))
        .tagged("aeabi", tags)
}

/// For full LTO, from LLVM 22, and otherwise like an [`object`].
pub(crate) fn bitcode(name: &str, symbols: &str) -> File {
    let ir = IrSummary {
        form: IrForm::Bitcode {
            producer: "LLVM22.1.0".into(),
        },
        lto: Lto::Full,
        names_libraries: false,
        triple: "riscv64-unknown-linux-gnu".into(),
        flags: Default::default(),
        groups: Vec::new(),
    };
    file(name, symbols, Body::Ir(ir)).flag(1, "target-abi", FlagValue::Text("lp64d".into()))
}

pub(crate) fn archive(name: &str, members: impl IntoIterator<Item = File>) -> File {
    let mut archive = object(name, "");
    (archive.summary.modules, archive.symbols, archive.functions) = Default::default();
    archive.references.clear();
    for mut member in members {
        archive.references.extend(member.references);
        member.summary.modules[0].member = Some(member.name.into());
        archive.summary.modules.extend(member.summary.modules);
        archive.symbols.extend(member.symbols);
        archive.functions.extend(member.functions);
    }
    archive
}

impl File {
    pub(crate) fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub(crate) fn elf(mut self, edit: impl FnOnce(&mut ElfSummary)) -> Self {
        let Body::Elf(elf) = &mut self.summary.modules[0].body else {
            panic!("not ELF")
        };
        edit(elf);
        self
    }

    pub(crate) fn ir(mut self, edit: impl FnOnce(&mut IrSummary)) -> Self {
        let Body::Ir(ir) = &mut self.summary.modules[0].body else {
            panic!("not IR")
        };
        edit(ir);
        self
    }

    fn tagged(self, vendor: &str, tags: impl IntoIterator<Item = (u64, AttributeValue)>) -> Self {
        let attributes = tags
            .into_iter()
            .map(|(tag, value)| BuildAttribute { tag, value });
        let subsections = vec![AttributeSubsection {
            vendor: vendor.into(),
            attributes: attributes.collect(),
        }];
        self.elf(|elf| {
            elf.attribute_sections = [AttributeSection {
                subsections,
                flaw: None,
            }]
            .into()
        })
    }

    pub(crate) fn arch(self, arch: &str) -> Self {
        self.tagged("riscv", [(5, AttributeValue::Text(arch.into()))])
    }

    pub(crate) fn soname(self, name: &str) -> Self {
        self.with(|file| file.symbols[0].dynamic.as_mut().unwrap().soname = Some(name.into()))
    }

    pub(crate) fn needing(self, name: &str) -> Self {
        self.with(|file| {
            file.symbols[0]
                .dynamic
                .as_mut()
                .unwrap()
                .needed
                .push(name.into())
        })
    }

    pub(crate) fn soft_float(self) -> Self {
        self.elf(|elf| elf.flags = 0)
    }

    pub(crate) fn thin(self) -> Self {
        self.ir(|ir| ir.lto = Lto::Thin)
    }

    pub(crate) fn flag(self, behavior: u32, key: &str, value: FlagValue) -> Self {
        self.ir(|ir| {
            let flag = ModuleFlag {
                behavior,
                key: key.into(),
                value,
            };
            ir.flags = ir.flags.iter().cloned().chain([flag]).collect();
        })
    }

    /// Defines an inline function, built with these features.
    pub(crate) fn inline(mut self, name: &str, features: &str) -> Self {
        let group = self.functions[0].len() as u32;
        self.functions[0].push(
            name,
            Function {
                group,
                in_comdat: true,
                ..Function::default()
            },
        );
        let attributes = [("target-features", features)].into_iter().collect();
        self.ir(|ir| {
            ir.groups.push(FunctionGroup {
                attributes,
                only_resolvers: false,
            })
        })
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options<'a> {
    pub(crate) toolchain: Toolchain,
    pub(crate) undefined: &'a str,
    pub(crate) baseline: &'a str,
    pub(crate) emulation: &'a str,
    pub(crate) linker: Option<Linker>,
    pub(crate) linker_version: Option<Version>,
    pub(crate) options: link::Options<'a>,
    pub(crate) unfollowed: &'a [Unfollowed<'a>],
    pub(crate) unreadable: &'a [(usize, Text)],
}

/// A verdict with its file names filled in.
#[derive(Debug)]
pub(crate) struct Outcome {
    /// `sound`, `unsound` or `fails`, then `code(MODULE…)` for each diagnostic.
    pub(crate) summary: String,
    /// Each diagnostic's message, help and notes.
    pub(crate) lines: Vec<String>,
    /// `NEEDED_BY SYMBOL MEMBER`.
    pub(crate) extracted: Vec<String>,
    pub(crate) arch: String,
    pub(crate) unchecked: Vec<&'static str>,
    pub(crate) unjudged: bool,
    /// There are only notes.
    pub(crate) is_quiet: bool,
    /// The first finding says only that the linker will refuse.
    pub(crate) linker_decides: bool,
}

pub(crate) fn link(files: &[File], options: Options) -> Result<Outcome, String> {
    let inputs = files.iter().map(|file| LinkInput {
        summary: &file.summary,
        symbols: &file.symbols,
        functions: &file.functions,
        references: &file.references,
        state: file.state,
    });
    let (inputs, names) = (
        Vec::from_iter(inputs),
        Vec::from_iter(files.iter().map(|file| &file.name)),
    );
    let undefined = Vec::from_iter(options.undefined.split_whitespace().map(str::to_owned));
    let link = Link {
        toolchain: options.toolchain,
        inputs: &inputs,
        undefined: &undefined,
        baseline: options.baseline,
        emulation: options.emulation,
        linker: options.linker,
        linker_version: options.linker_version,
        options: options.options,
        unfollowed: options.unfollowed,
        unreadable: options.unreadable,
        ..Link::default()
    };
    let code = subtarget_rules::summary::DecodedCode::default();
    let verdict = link
        .check(&code)
        .map_err(|refusal| refusal.message.render(&names))?;
    let mut summary = text![match (verdict.links, is_sound(&verdict.diagnostics)) {
        (true, true) => "sound",
        (true, false) => "unsound",
        (false, false) => "fails",
        (false, true) => panic!("a failing link needs an error"),
    }];
    let mut lines = Vec::new();
    for found in &verdict.diagnostics {
        summary.push(&text![
            " ",
            found.code.name(),
            "(",
            Text::join(&found.modules, " "),
            ")"
        ]);
        let texts = [&found.message, &found.help]
            .into_iter()
            .chain(&found.notes);
        lines.extend(texts.map(|text| text.render(&names)));
    }
    let rows = verdict
        .extracted
        .iter()
        .map(|row| text![row.needed_by, " ", row.symbol, " ", row.member]);
    Ok(Outcome {
        summary: summary.render(&names),
        lines,
        extracted: rows.map(|row| row.render(&names)).collect(),
        arch: verdict.arch,
        unchecked: verdict.unchecked,
        unjudged: verdict.unjudged,
        is_quiet: verdict
            .diagnostics
            .iter()
            .all(|found| found.severity == Severity::Note),
        linker_decides: verdict
            .diagnostics
            .first()
            .is_some_and(|found| found.linker_decides),
    })
}
