//! Processors and architectures with additions, such as `cortex-a72+nocrypto` and `armv8.2-a+sve`.

use super::rust::{self, RustTarget};
use super::{Target, aarch64, arm, gcc};
use crate::tables::FeatureSet;
use crate::wording::{did_you_mean, quoted};
use crate::{Text, Toolchain, text};

/// The name before any `+`, and the modifiers.
pub(crate) fn split_modifiers(name: &str) -> (&str, impl Iterator<Item = &str> + Clone) {
    let mut parts = name.split('+');
    (parts.next().unwrap_or_default(), parts)
}

impl Target {
    /// What an architecture such as `armv8.2-a` turns on.
    pub(crate) fn architecture(self, toolchain: Toolchain, name: &str) -> Option<FeatureSet> {
        let back_end = self.back_end(toolchain);
        match self {
            Self::Aarch64 => back_end.listed("architecture", name),
            Self::Arm => Some(
                back_end
                    .features
                    .enable(FeatureSet::default(), &[arm::architecture(back_end, name)?]),
            ),
            Self::Amdgcn | Self::I386 | Self::R600 | Self::Riscv(_) | Self::X86_64 => None,
        }
    }

    /// `features` after one modifier of the processor or architecture `base`; `None` for an unknown one.
    pub(crate) fn modified(
        self,
        toolchain: Toolchain,
        base: &str,
        features: FeatureSet,
        modifier: &str,
    ) -> Option<FeatureSet> {
        let back_end = self.back_end(toolchain);
        let vocabulary = &back_end.features;
        let named = |name| match vocabulary.position(name) {
            Some(at) => Some(FeatureSet::from_iter([at])),
            None => rust::features(self, vocabulary, name),
        };
        let by_feature_name = || match named(modifier) {
            Some(added) => Some(features | vocabulary.with_implied(added)),
            None => Some(features - vocabulary.with_implying(named(modifier.strip_prefix("no")?)?)),
        };
        let own = match self {
            Self::Aarch64 => aarch64::modified(back_end, features, modifier),
            Self::Arm => arm::modified(back_end, base, features, modifier),
            Self::Amdgcn | Self::I386 | Self::R600 | Self::Riscv(_) | Self::X86_64 => None,
        };
        // Rust's names serve everywhere, and so do the back end's, which findings print.
        own.or_else(by_feature_name)
    }

    /// All that code may use that is built for a processor, an architecture or one of rustc's
    /// targets, with any modifiers.
    pub(crate) fn offered_by(self, toolchain: Toolchain, name: &str) -> Result<FeatureSet, Text> {
        let back_end = self.back_end(toolchain);
        let (base, modifiers) = split_modifiers(name);
        let base = gcc::processor(base);
        let architecture = || match self {
            Self::Arm => arm::offered_by_architecture(back_end, name),
            _ => self.architecture(toolchain, base),
        };
        let mut offered = back_end
            .offered_by(base)
            .or_else(architecture)
            .or_else(|| RustTarget::listed(base)?.offered(toolchain, self))
            .ok_or_else(|| {
                let processors = back_end.processor_names().iter().copied();
                let mut architectures = back_end.rows.names("architecture").peekable();
                let or_architecture = architectures.peek().map_or("", |_| " or architecture");
                let hint = did_you_mean(base, processors.chain(architectures));
                text![
                    "it is no ",
                    self.name(),
                    " processor",
                    or_architecture,
                    hint
                ]
            })?;
        for modifier in modifiers {
            offered = self
                .modified(toolchain, base, offered, modifier)
                .ok_or_else(|| {
                    let names = back_end.rows.names("modifier");
                    let hint = did_you_mean(
                        modifier,
                        names.chain(back_end.features.all().iter().copied()),
                    );
                    text![quoted(modifier), " is no extension to add or remove", hint]
                })?;
        }
        if self == Self::Aarch64 {
            offered = aarch64::with_wider_meanings(toolchain, offered);
        }
        Ok(offered)
    }

    /// The modifier that adds a feature.
    pub(crate) fn modifier_for(self, toolchain: Toolchain, feature: &'static str) -> &'static str {
        let rows = self.back_end(toolchain).rows;
        let mut modifiers = rows.entries("modifier");
        let own = modifiers.find_map(|(name, mut own)| (own.next()? == feature).then_some(name));
        own.unwrap_or(feature)
    }
}
