//! From the names of a processor and an architecture, with their modifiers, to flags.

use super::spelling::{Defaults, Spelling};
use super::{Fatal, Resolver};
use crate::arch::arm::{self, ArchName};
use crate::arch::{Target, Triple, gcc, split_modifiers};
use crate::tables::{FeatureSet, Flag};
use crate::wording::{did_you_mean, listed, quoted};
use crate::{Code, Diagnostic, Toolchain, text};

/// The triple of a 32-bit Arm target in normal form: it repeats the architecture, and the state
/// where there is only one.
pub(super) fn arm_triple(toolchain: Toolchain, spelling: &Spelling) -> String {
    let back_end = Target::Arm.back_end(toolchain);
    let triple = Triple::parse(&spelling.triple);
    let mut name = ArchName::parse(triple.arch());
    let sources = [&spelling.cpu, &spelling.arch, triple.arch()].map(|it| split_modifiers(it).0);
    let known = sources
        .iter()
        .find_map(|name| arm::architecture_of(back_end, gcc::processor(name)));
    if let Some(version) = known.and_then(|known| known.strip_prefix("arm")) {
        name.version = version;
        name.is_thumb |= version.contains("-m");
    }
    triple.with_arch(&name.spelled()).to_string()
}

fn is_arms_own(name: &str) -> bool {
    let families = ["arm", "cortex-", "neoverse-"];
    families.iter().any(|family| name.starts_with(family))
}

impl<'a> Resolver<'a> {
    /// The processor, and the flags that the architecture and all modifiers come to.
    pub(super) fn named(&mut self) -> Result<(&'a str, Vec<Flag<'a>>), Fatal> {
        let (toolchain, target, spelling) = (self.toolchain, self.target, self.spelling);
        let back_end = target.back_end(toolchain);
        let vocabulary = &back_end.features;
        let (mut cpu, cpu_modifiers) = split_modifiers(&spelling.cpu);
        let (mut arch, arch_modifiers) = split_modifiers(&spelling.arch);
        if spelling.defaults == Defaults::Gcc {
            cpu = gcc::processor(cpu);
        }
        let is_x86 = matches!(target, Target::I386 | Target::X86_64);
        if is_x86 && cpu.is_empty() && back_end.processor(arch).is_some() {
            cpu = std::mem::take(&mut arch);
        }
        let mut flags = Vec::new();
        if !arch.is_empty() && target.xlen().is_none() {
            let features = target
                .architecture(toolchain, arch)
                .ok_or_else(|| self.unknown_architecture(arch))?;
            flags.extend(vocabulary.flags(true, features));
        }
        let modifiers = cpu_modifiers
            .chain(arch_modifiers)
            .chain(spelling.modifiers.iter().copied());
        if spelling.defaults == Defaults::BackEnd && modifiers.clone().next().is_none() {
            return Ok((cpu, flags));
        }

        let before = target.resolve(toolchain, self.triple, cpu, &flags).features;
        let base = match cpu {
            "" | "generic" if target == Target::Arm => {
                arm::architecture(back_end, self.triple.arch()).unwrap_or(cpu)
            }
            _ => cpu,
        };
        let mut features = self.with_defaults(before, base);
        let is_guess = spelling.defaults == Defaults::Gcc && arch.is_empty() && !is_arms_own(base);
        let mut unknown = Vec::new();
        for modifier in modifiers {
            let modified = match (spelling.defaults, target, modifier) {
                // Only for clang does it mean more from Armv8.4 on.
                (Defaults::Gcc, Target::Aarch64, "crypto") => {
                    Some(vocabulary.enable(features, &[modifier]))
                }
                _ => target.modified(toolchain, base, features, modifier),
            };
            match modified {
                // GCC's tables are not at hand, and there the modifier may change something.
                Some(same) if same == features && is_guess => {
                    self.options.push(format!("+{modifier}"));
                }
                Some(modified) => features = modified,
                None => unknown.push(modifier),
            }
        }
        self.report_modifiers(&unknown);
        // Without any flag, AArch64 would not start from the same features.
        flags.extend(
            vocabulary
                .flags(true, before)
                .filter(|flag| flag.name == "v8a"),
        );
        flags.extend(vocabulary.flags(true, features - before));
        flags.extend(vocabulary.flags(false, before - features));
        Ok((cpu, flags))
    }

    /// What a driver makes of the processor or the architecture `base`, before any modifier.
    fn with_defaults(&self, mut features: FeatureSet, base: &str) -> FeatureSet {
        let back_end = self.target.back_end(self.toolchain);
        let Spelling { defaults, arch, .. } = self.spelling;
        if self.target == Target::Arm {
            let is_architecture = back_end.processor(base).is_none();
            if *defaults != Defaults::BackEnd {
                features = arm::with_defaults(back_end, features, base);
            }
            let starts_bare = match defaults {
                Defaults::BackEnd => is_architecture && arm::names_a_unit(arch),
                Defaults::Clang => false,
                Defaults::Gcc => is_architecture || !arch.is_empty(),
            };
            if starts_bare {
                features = arm::without_unit(back_end, features);
            }
            // For GCC `dotprod` comes only with a unit, and `crc` is an option of Armv8.0.
            if *defaults == Defaults::Gcc && is_architecture {
                features = back_end.features.disable(features, &["dotprod"]);
                if !back_end.features.has(features, "v8.1a") {
                    features = back_end.features.disable(features, &["crc"]);
                }
            }
        } else if *defaults != Defaults::BackEnd && arch.is_empty() {
            features |= back_end
                .processor(base)
                .map(|known| known.granted)
                .unwrap_or_default();
        }
        // Arm's own cores are sold with and without cryptography, and GCC assumes that it is absent.
        if *defaults == Defaults::Gcc && is_arms_own(base) {
            features = back_end.features.disable(features, &["aes", "sha2", "sm4"]);
        }
        features
    }

    fn report_modifiers(&mut self, unknown: &[&str]) {
        let Some(first) = unknown.first() else { return };
        let hint = did_you_mean(
            first,
            self.target.back_end(self.toolchain).rows.names("modifier"),
        );
        let names = listed(unknown.iter().map(|name| quoted(name)));
        let message = text![
            self.toolchain,
            " does not know ",
            names,
            " as an extension of ",
            self.target.name(),
            hint
        ];
        let help = "correct it, or choose a newer toolchain; it changes only the fingerprint";
        self.diagnostics
            .push(Diagnostic::warning(Code::UnknownFeature, message).with_help(help));
        self.options
            .extend(unknown.iter().map(|name| format!("+{name}")));
    }

    fn unknown_architecture(&self, arch: &str) -> Fatal {
        let back_end = self.target.back_end(self.toolchain);
        let hint = did_you_mean(arch, back_end.rows.names("architecture"));
        let message = text![
            quoted(arch),
            " is no architecture of ",
            self.target.name(),
            hint
        ];
        let help = "give an architecture as -march takes it, or a processor and features";
        Diagnostic::error(Code::InvalidArch, message)
            .with_help(help)
            .into()
    }
}
