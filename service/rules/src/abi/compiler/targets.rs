//! The options and defaults of gcc and clang for Arm, AArch64, RISC-V and AMD GPUs.

use super::options::Options;
use crate::Toolchain;
use crate::abi::spelling::{Defaults, Spelling};
use crate::arch::arm::{self, ArchName};
use crate::arch::riscv::Xlen;
use crate::arch::{Target, Triple, gcc, split_modifiers};
use crate::tables::Flag;

fn is_big_endian(options: &mut Options) -> Option<bool> {
    options.switch(&["-mbig-endian", "-EB"], &["-mlittle-endian", "-EL"])
}

/// Takes `-mNAME` and `-mno-NAME` for the feature of that name.
fn feature(options: &mut Options, spelling: &mut Spelling, name: &'static str) {
    let enables = options.switch(&[&format!("-m{name}")], &[&format!("-mno-{name}")]);
    spelling.flags.extend(enables.map(|enables| Flag {
        enables,
        name: name.into(),
    }));
}

fn alignment(options: &mut Options, spelling: &mut Spelling) {
    let is_strict = options.switch(
        &["-mstrict-align", "-mno-unaligned-access"],
        &["-mno-strict-align", "-munaligned-access"],
    );
    spelling.flags.extend(is_strict.map(|enables| Flag {
        enables,
        name: "strict-align".into(),
    }));
}

fn set_arch(spelling: &mut Spelling, arch: &str) {
    spelling.triple = Triple::parse(&spelling.triple).with_arch(arch).to_string();
}

/// GCC tunes for both cores of a name such as `cortex-a72.cortex-a53`.
fn tune_for_variant<'a>(cpu: Option<&'a str>, spelling: &mut Spelling<'a>) {
    let (name, _) = split_modifiers(cpu.unwrap_or_default());
    if spelling.tune.is_empty() && gcc::processor(name) != name && name.contains('.') {
        spelling.tune = name;
    }
}

fn apple_processor(triple: &Triple) -> Option<&'static str> {
    triple.is_darwin().then(|| match triple.arch() {
        _ if triple.os().starts_with("macos") => "apple-m1",
        "arm64e" => "apple-a12",
        _ => "apple-a7",
    })
}

pub(super) fn aarch64<'a>(options: &mut Options<'a>, spelling: &mut Spelling<'a>) {
    let (mut cpu, mut arch) = (options.value("-mcpu="), options.value("-march="));
    tune_for_variant(cpu, spelling);
    if let (Some(name), Some(_)) = (cpu, arch) {
        // The architecture decides the features. For GCC the processor then only tunes.
        let (name, _) = split_modifiers(name);
        cpu = Some(name).filter(|_| spelling.defaults == Defaults::Clang);
        if spelling.tune.is_empty() {
            spelling.tune = name;
        }
    }
    if cpu.is_none() && arch.is_none() {
        cpu = apple_processor(&Triple::parse(&spelling.triple));
    }
    if matches!(cpu, None | Some("generic")) {
        arch.get_or_insert("armv8-a");
    }
    spelling.cpu = cpu.unwrap_or_default().to_owned();
    spelling.arch = arch.unwrap_or_default().to_owned();
    if let Some(is_big) = is_big_endian(options) {
        set_arch(spelling, if is_big { "aarch64_be" } else { "aarch64" });
    }
    options.drop_default("-mabi=", "lp64");
    options.drop_default("-msve-vector-bits=", "scalable");
    if options.choice(&["-mgeneral-regs-only"]).is_some() {
        spelling.modifiers.push("nofp");
    }
    alignment(options, spelling);
    feature(options, spelling, "outline-atomics");
}

pub(super) fn arm<'a>(
    toolchain: Toolchain,
    options: &mut Options<'a>,
    spelling: &mut Spelling<'a>,
) {
    let back_end = Target::Arm.back_end(toolchain);
    let is_gcc = spelling.defaults == Defaults::Gcc;
    let written = std::mem::take(&mut spelling.triple);
    let triple = Triple::parse(&written);
    let is_bare_metal = triple.os() == "none" || triple.os() == "unknown";
    let mut name = ArchName::parse(triple.arch());
    let architecture_of =
        |name: &str| arm::architecture_of(back_end, gcc::processor(split_modifiers(name).0));

    let (mut cpu, mut arch) = (options.value("-mcpu="), options.value("-march="));
    options.value("-mlibarch=");
    tune_for_variant(cpu, spelling);
    // For GCC this is what all three profiles share.
    if is_gcc && arch.is_some_and(|arch| split_modifiers(arch).0 == "armv7") {
        name.is_thumb = true;
        spelling.add_flags("-aclass,-dsp");
    }
    match (cpu, arch) {
        (Some(name), Some(other)) if is_gcc && architecture_of(name) != architecture_of(other) => {
            spelling.tune = if spelling.tune.is_empty() {
                name
            } else {
                spelling.tune
            };
            cpu = None;
        }
        (Some(name), Some(_)) if !is_gcc && name != "generic" => arch = None,
        (None, None) if name.version.is_empty() => {
            match (is_bare_metal, arm::is_hard_float(&triple)) {
                (false, true) if is_gcc => (arch, name.is_thumb) = (Some("armv7-a+fp"), true),
                (false, true) => cpu = Some("arm1176jzf-s"),
                (false, false) if is_gcc => arch = Some("armv5te"),
                _ => cpu = Some("arm7tdmi"),
            }
        }
        _ => {}
    }
    if cpu.is_none() && !is_gcc {
        let architecture = architecture_of(arch.unwrap_or(triple.arch()));
        cpu = architecture.and_then(|name| back_end.rows.value("default-processor", name));
    }
    spelling.cpu = cpu.unwrap_or_default().to_owned();
    spelling.arch = arch.unwrap_or_default().to_owned();
    // GCC takes Arm's own Armv5E processors to have their optional unit.
    let is_v5e = |name: &str| {
        name.starts_with("arm") && architecture_of(name).is_some_and(|it| it.starts_with("armv5te"))
    };
    if is_gcc && arch.is_none() && cpu.is_some_and(|name| !name.contains('+') && is_v5e(name)) {
        spelling.modifiers.push("fp");
    }
    spelling
        .modifiers
        .extend(options.value("-mfpu=").filter(|&unit| unit != "auto"));

    let float_abi = options.take(|word| match word {
        "-mhard-float" => Some("hard"),
        "-msoft-float" => Some("soft"),
        _ => word.strip_prefix("-mfloat-abi="),
    });
    let float_abi = float_abi
        .last()
        .copied()
        .unwrap_or(match triple.environment() {
            _ if arm::is_hard_float(&triple) => "hard",
            environment
                if !is_gcc
                    && (environment.contains("eabi") || environment.starts_with("android")) =>
            {
                "softfp"
            }
            _ => "soft",
        });
    match float_abi {
        "hard" => spelling.abi = arm::HARD_FLOAT_ABI,
        "softfp" => {}
        "soft" => {
            spelling.modifiers.extend(["nomve", "nofp"]);
            spelling.add_flags("+soft-float");
        }
        other => spelling.options.push(format!("-mfloat-abi={other}")),
    }
    let mut environment = triple.environment().trim_end_matches("hf").to_owned();
    if float_abi == "hard" && environment.ends_with("eabi") {
        environment.push_str("hf");
    }
    name.is_thumb = options
        .switch(&["-mthumb"], &["-marm", "-mno-thumb"])
        .unwrap_or(name.is_thumb);
    name.is_big_endian = is_big_endian(options).unwrap_or(name.is_big_endian);
    spelling.triple = triple
        .with_arch(&name.spelled())
        .with_environment(&environment)
        .to_string();
    options.drop_default(
        "-mabi=",
        if is_bare_metal {
            "aapcs"
        } else {
            "aapcs-linux"
        },
    );
    options.has_short_enums = is_gcc && is_bare_metal;
    alignment(options, spelling);
}

pub(super) fn riscv<'a>(
    toolchain: Toolchain,
    options: &mut Options<'a>,
    spelling: &mut Spelling<'a>,
) {
    let triple = Triple::parse(&spelling.triple);
    let is_bare_metal = triple.os() == "none" || triple.os() == "unknown";
    let (cpu, arch) = (options.value("-mcpu="), options.value("-march="));
    spelling.abi = options.value("-mabi=").unwrap_or_default();
    let back_end = Target::Riscv(Xlen::Rv32).back_end(toolchain);
    let is_32_bit = match (arch, cpu.and_then(|cpu| back_end.offered_by(cpu))) {
        (Some(arch), _) => (arch.split('_').next())
            .is_some_and(|base| base.starts_with("rv32") || base.ends_with("u32")),
        (None, Some(features)) if back_end.features.has(features, "32bit") => true,
        (None, Some(features)) if back_end.features.has(features, "64bit") => false,
        (None, _) => triple.arch().contains("32"),
    };
    let extensions = match spelling.abi {
        "ilp32e" | "lp64e" => "e",
        "" if is_bare_metal && spelling.defaults == Defaults::Clang => "imac",
        _ => "gc",
    };
    let default = || format!("rv{}{extensions}", if is_32_bit { 32 } else { 64 });
    spelling.arch = match (arch, cpu) {
        (Some(arch), _) => arch.to_owned(),
        (None, Some(_)) => String::new(),
        (None, None) => default(),
    };
    spelling.cpu = cpu.unwrap_or_default().to_owned();
    set_arch(spelling, if is_32_bit { "riscv32" } else { "riscv64" });
    options.drop_default("-misa-spec=", "20191213");
    options.choice(&["-menable-experimental-extensions", "-mlittle-endian"]);
    spelling.add_flags("+relax");
    feature(options, spelling, "relax");
    feature(options, spelling, "save-restore");
    spelling.defaults = Defaults::BackEnd;
}

pub(super) fn amdgpu<'a>(options: &mut Options<'a>, spelling: &mut Spelling<'a>) {
    let cpu = options.value("-mcpu=").or(options.value("-march="));
    spelling.cpu = cpu.unwrap_or_default().to_owned();
    feature(options, spelling, "cumode");
    if options.switch(&["-mwavefrontsize64"], &["-mno-wavefrontsize64"]) == Some(true) {
        spelling.add_flags("+wavefrontsize64");
    }
    spelling.defaults = Defaults::BackEnd;
}
