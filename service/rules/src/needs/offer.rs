//! What the name of a baseline offers.

use std::cell::LazyCell;

use crate::arch::riscv::{self, Isa, Xlen};
use crate::arch::rust::RustTarget;
use crate::arch::{Target, split_modifiers};
use crate::tables::{FeatureSet, Vocabulary};
use crate::wording::did_you_mean;
use crate::{Text, Toolchain, text};

/// A longer list is no help: the baseline is simply another one.
const MOST_ADDED: usize = 3;

#[derive(Default)]
pub(super) struct Offer {
    /// In the vocabulary of [`Needs`](super::Needs).
    pub(super) features: FeatureSet,
    pub(super) isa: Option<Isa>,
}

/// The names of needs: extensions for RISC-V, otherwise features.
pub(super) fn vocabulary(toolchain: Toolchain, target: Target) -> &'static Vocabulary {
    match target.xlen() {
        Some(_) => riscv::extensions(toolchain),
        None => &target.back_end(toolchain).features,
    }
}

impl Offer {
    /// All that any release takes the name to mean, so that code never exceeds the target that it
    /// was built for.
    pub(super) fn of(toolchain: Toolchain, target: Target, name: &str) -> Result<Self, Text> {
        let own = vocabulary(toolchain, target);
        let known = Toolchain::ALL.into_iter().filter_map(|release| {
            let offer = Self::in_release(release, target, name).ok()?;
            Some(Self {
                features: own.set_of(vocabulary(release, target).names(offer.features)),
                isa: offer
                    .isa
                    .and_then(|isa| Isa::parse_recorded(toolchain, &isa.to_string()).ok()),
            })
        });
        let known: Vec<_> = known.collect();
        if known.is_empty() {
            return Self::in_release(toolchain, target, name);
        }
        let mut features = (known.iter()).fold(FeatureSet::default(), |all, it| all | it.features);
        // The release that judges may have further names for the parts of a newer processor.
        if known.len() < Toolchain::ALL.len() && Self::in_release(toolchain, target, name).is_err()
        {
            features = own.with_implied(features);
        }
        Ok(Self {
            features: features | own.set(target.harmless_features()),
            isa: Isa::union(known.iter().flat_map(|offer| &offer.isa)),
        })
    }

    fn in_release(toolchain: Toolchain, target: Target, name: &str) -> Result<Self, Text> {
        if let Some(xlen) = target.xlen() {
            let isa = riscv_isa(toolchain, xlen, name)?;
            return Ok(Self {
                features: riscv_grants(name, &isa),
                isa: Some(isa),
            });
        }
        let features = target.offered_by(toolchain, name)?;
        if target == Target::X86_64 && !vocabulary(toolchain, target).has(features, "64bit") {
            return Err("it is a 32-bit processor".into());
        }
        Ok(Self {
            features,
            isa: None,
        })
    }
}

/// The baseline `name` with the few `missing` features added, where there is a way to write that.
pub(super) fn raised(
    toolchain: Toolchain,
    target: Target,
    name: &str,
    missing: FeatureSet,
) -> Option<String> {
    let vocabulary = vocabulary(toolchain, target);
    let added = Vec::from_iter(vocabulary.names(vocabulary.roots(missing)));
    let is_architecture =
        |name: &&str| matches!(name.as_bytes(), [b'v', b'0'..=b'9', ..]) || name.ends_with("class");
    if added.is_empty()
        || added.len() > MOST_ADDED
        || added.iter().any(is_architecture)
        || target.is_gpu()
    {
        return None;
    }
    let mut raised = name.to_owned();
    for feature in added {
        let is_string = raised.starts_with("rv32") || raised.starts_with("rv64");
        match target.xlen().filter(|_| name.starts_with("rv")) {
            Some(_) if is_string && feature.len() == 1 && !raised.contains('_') => {
                raised.push_str(feature)
            }
            Some(_) => raised.extend(["_", feature]),
            None => raised.extend(["+", target.modifier_for(toolchain, feature)]),
        }
    }
    let offer = Offer::of(toolchain, target, &raised).ok()?;
    (missing - offer.features).is_empty().then_some(raised)
}

fn riscv_isa(toolchain: Toolchain, xlen: Xlen, name: &str) -> Result<Isa, Text> {
    let target = Target::Riscv(xlen);
    let back_end = LazyCell::new(|| target.back_end(toolchain));
    let (base, _) = split_modifiers(name);
    let isa = if name.starts_with("rv") {
        let isa = Isa::parse(toolchain, name).map_err(|why| text![why])?;
        isa.closed()
    } else if back_end.processor(base).is_some() || RustTarget::listed(base).is_some() {
        let features = target.offered_by(toolchain, name)?;
        let mut widths = Xlen::ALL.into_iter();
        let own = widths.find(|width| back_end.features.has(features, width.feature()));
        let own = own.or((name == "generic").then_some(xlen));
        Isa::of_features(
            toolchain,
            own.ok_or("it only tunes, and has no extensions")?,
            features,
        )
    } else {
        let processors = back_end.processor_names().iter().copied();
        let hint = did_you_mean(name, processors.chain(riscv::profile_names(toolchain)));
        return Err(text![
            "it is no RISC-V profile, ISA string or processor",
            hint
        ]);
    };
    if let Some(conflict) = isa.conflicts().first() {
        return Err(text![conflict]);
    }
    if isa.xlen() != xlen {
        return Err(text![
            "it is ",
            isa.xlen().prefix(),
            ", and they are ",
            xlen.prefix()
        ]);
    }
    Ok(isa)
}

/// The extensions of a baseline, with those that it has in fact though not in name.
fn riscv_grants(name: &str, isa: &Isa) -> FeatureSet {
    let mut offered = isa.known();
    // Application profiles leave `zifencei` to the operating system, which always has it.
    if name.starts_with("rva") || name.starts_with("rvb") {
        offered |= isa.vocabulary().set(&["zifencei"]);
    }
    // Reservation sets of at most 64 bytes are also at most 128.
    if isa.has("za64rs") {
        offered |= isa.vocabulary().set(&["za128rs"]);
    }
    offered
}
