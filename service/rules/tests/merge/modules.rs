//! Builds summaries, and writes answers down in a form that cases can state.

// The merge and the sections tests each use a part.
#![allow(dead_code, unreachable_pub)]

use subtarget_rules::check::merge::{self, MergeInput, Merged};
use subtarget_rules::summary::*;
use subtarget_rules::{Diagnostic, Refusal, Text, Toolchain};

pub const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

pub const RVC: u32 = 0x1;
pub const DOUBLE: u32 = 0x4;
pub const TSO: u32 = 0x10;
pub const FEATURES: u32 = 0xc000_0000;
pub const PAUTH: u32 = 0xc000_0001;
pub const X86_FEATURES: u32 = 0xc000_0002;
pub const X86_NEEDED: u32 = 0xc000_8002;

#[derive(Clone)]
pub struct Elf(ElfSummary);

pub fn elf(machine: u16, flags: u32) -> Elf {
    Elf(ElfSummary {
        kind: ElfKind::Relocatable,
        is_64_bit: true,
        is_big_endian: false,
        machine,
        flags,
        os_abi: 0,
        abi_version: 0,
        has_code: true,
        names_libraries: false,
        attribute_sections: [].into(),
        properties: Vec::new(),
    })
}

pub fn riscv(flags: u32) -> Elf {
    elf(243, flags)
}

/// A soft-float rv64 object with this `Tag_RISCV_arch`.
pub fn arch(isa: &str) -> Elf {
    riscv(0).attribute("riscv", 5, AttributeValue::Text(isa.into()))
}

pub fn x86() -> Elf {
    elf(62, 0)
}

pub fn aarch64() -> Elf {
    elf(183, 0)
}

pub fn gpu(code_object_version: u8, flags: u32) -> Elf {
    elf(224, flags).with(|elf| (elf.os_abi, elf.abi_version) = (64, code_object_version - 2))
}

impl Elf {
    pub fn with(mut self, change: impl FnOnce(&mut ElfSummary)) -> Self {
        change(&mut self.0);
        self
    }

    pub fn shared(self) -> Self {
        self.with(|elf| elf.kind = ElfKind::Shared)
    }

    pub fn into_member(self, name: &str) -> ModuleSummary {
        ModuleSummary {
            member: Some(name.into()),
            ..self.into()
        }
    }

    pub fn flags(self, flags: u32) -> Self {
        self.with(|elf| elf.flags = flags)
    }

    pub fn tag(self, tag: u64, number: u64) -> Self {
        self.number("riscv", tag, number)
    }

    pub fn number(self, vendor: &str, tag: u64, number: u64) -> Self {
        self.attribute(vendor, tag, AttributeValue::Number(number))
    }

    fn attribute(self, vendor: &str, tag: u64, value: AttributeValue) -> Self {
        let held = self.0.attribute_sections.first();
        let mut subsections = held.map_or(Vec::new(), |held| held.subsections.clone());
        if subsections
            .last()
            .is_none_or(|last| *last.vendor != *vendor)
        {
            let (vendor, attributes) = (vendor.into(), Vec::new());
            subsections.push(AttributeSubsection { vendor, attributes });
        }
        subsections
            .last_mut()
            .unwrap()
            .attributes
            .push(BuildAttribute { tag, value });
        let flaw = (tag == 16).then_some(AttributeFlaw::UnknownTag(tag));
        self.with(|elf| elf.attribute_sections = [AttributeSection { subsections, flaw }].into())
    }

    pub fn word(self, tag: u32, word: u32) -> Self {
        let data = word.to_le_bytes().into();
        self.with(|elf| elf.properties.push(GnuProperty { tag, data }))
    }

    pub fn pauth(self, platform: u64, version: u64) -> Self {
        let data = [platform.to_le_bytes(), version.to_le_bytes()].concat();
        self.with(|elf| elf.properties.push(GnuProperty { tag: PAUTH, data }))
    }
}

#[derive(Clone)]
pub struct Ir(IrSummary);

pub fn ir(triple: &str) -> Ir {
    Ir(IrSummary {
        form: IrForm::Text,
        lto: Lto::Full,
        names_libraries: false,
        triple: triple.into(),
        flags: Default::default(),
        groups: Vec::new(),
    })
}

pub fn riscv_ir() -> Ir {
    ir("riscv64-unknown-linux-gnu")
}

pub fn x86_ir() -> Ir {
    ir("x86_64-unknown-linux-gnu")
}

pub fn aarch64_ir() -> Ir {
    ir("aarch64-unknown-linux-gnu")
}

pub fn gpu_ir() -> Ir {
    ir("amdgcn-amd-amdhsa")
}

impl Ir {
    pub fn thin(mut self) -> Self {
        self.0.lto = Lto::Thin;
        self
    }

    fn flag(mut self, behavior: u32, key: &str, value: FlagValue) -> Self {
        let key = key.into();
        let flag = ModuleFlag {
            behavior,
            key,
            value,
        };
        self.0.flags = self.0.flags.iter().cloned().chain([flag]).collect();
        self
    }

    pub fn abi(self, name: &str) -> Self {
        self.flag(1, "target-abi", FlagValue::Text(name.into()))
    }

    pub fn isa(self, isa: &str) -> Self {
        self.flag(6, "riscv-isa", FlagValue::List(vec![isa.into()]))
    }

    /// A flag on which full-LTO modules must agree.
    pub fn fixed(self, key: &str, value: u64) -> Self {
        self.flag(1, key, FlagValue::Integer { bits: 32, value })
    }

    pub fn set(self, key: &str) -> Self {
        self.flag(8, key, FlagValue::Integer { bits: 32, value: 1 })
    }

    /// Adds a group; an empty value leaves its attribute out.
    pub fn function(mut self, cpu: &str, features: &str) -> Self {
        let pairs = [("target-cpu", cpu), ("target-features", features)];
        self.0.groups.push(FunctionGroup {
            attributes: pairs
                .into_iter()
                .filter(|pair| !pair.1.is_empty())
                .collect(),
            only_resolvers: false,
        });
        self
    }

    pub fn resolver(self) -> Self {
        let mut ir = self.function("", "");
        ir.0.groups.last_mut().unwrap().only_resolvers = true;
        ir
    }
}

impl From<Elf> for ModuleSummary {
    fn from(Elf(elf): Elf) -> Self {
        Self {
            member: None,
            body: Body::Elf(elf),
        }
    }
}

impl From<Ir> for ModuleSummary {
    fn from(Ir(ir): Ir) -> Self {
        Self {
            member: None,
            body: Body::Ir(ir),
        }
    }
}

#[macro_export]
macro_rules! files {
    ($($file:expr),* $(,)?) => {
        vec![$(subtarget_rules::summary::ModuleSummary::from($file)),*]
    };
}

pub fn modules(files: &[ModuleSummary]) -> Vec<&'static FileSummary> {
    let file = |module: &ModuleSummary| FileSummary {
        modules: vec![module.clone()],
    };
    files
        .iter()
        .map(|module| &*Box::leak(Box::new(file(module))))
        .collect()
}

pub fn render(text: impl Into<Text>) -> String {
    text.into().render(&NAMES)
}

/// One entry for each diagnostic, such as `Error abi-mismatch(b c)`.
pub fn verdicts(diagnostics: &[Diagnostic]) -> Vec<String> {
    let verdict = |found: &Diagnostic| {
        assert!(!found.help.is_empty(), "{found:?} has no help");
        let blamed = render(Text::join(&found.modules, " "));
        format!("{:?} {}({blamed})", found.severity, found.code.name())
    };
    diagnostics.iter().map(verdict).collect()
}

/// Merges modules that have neither symbols nor instructions.
pub fn merge(
    toolchain: Toolchain,
    files: &[ModuleSummary],
    baseline: &str,
) -> Result<Merged<'static>, Refusal> {
    let input = |summary| MergeInput {
        summary,
        symbols: &[],
        dispatched: Default::default(),
    };
    let inputs: Vec<_> = modules(files).into_iter().map(input).collect();
    let code: &DecodedCode = Box::leak(Box::default());
    merge::merge(toolchain, &inputs, baseline, code, Default::default())
}
