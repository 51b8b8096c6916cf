//! How GNU ld merges the build attributes of Arm.

use std::collections::BTreeSet;

use crate::arch::arm::{Tags, tag};
use crate::summary::AttributeValue;

/// By the value of `Tag_FP_arch`: the version of the unit, and whether it has 32 registers.
#[rustfmt::skip]
const UNITS: [(u8, bool); 9] = [
    (0, false), (1, false), (2, false), (3, true), (3, false), (4, true), (4, false), (8, true), (8, false),
];
// Values of `Tag_CPU_arch`.
const V4T: u64 = 2;
const V6KZ: u64 = 7;
const V6K: u64 = 9;
const V7: u64 = 10;
const V6_M: u64 = 11;
const V7E_M: u64 = 13;
/// `Tag_also_compatible_with` for code that runs on both Armv4T and Armv6-M.
const ALSO_V6_M: &str = "\x06\x0b";
// Values of `Tag_ABI_PCS_R9_use` and `Tag_ABI_PCS_RW_data`.
const R9_STATIC_BASE: u64 = 1;
const R9_UNUSED: u64 = 3;
const RELATIVE_TO_STATIC_BASE: u64 = 2;

#[derive(Default)]
pub(super) struct Merged {
    pub(super) tags: Tags,
    /// The tags over which the link fails, other than the float ABI.
    pub(super) conflicts: BTreeSet<u64>,
}

pub(super) fn merge<'t>(inputs: impl IntoIterator<Item = &'t Tags>) -> Merged {
    let mut inputs = inputs.into_iter();
    let mut merged = Merged {
        tags: inputs.next().cloned().unwrap_or_default(),
        ..Merged::default()
    };
    let first = &mut merged.tags;
    if let Some(old) = first.0.remove(&tag::OLD_MP_EXTENSION) {
        first.0.insert(tag::MP_EXTENSION, old);
    }
    if first.number(tag::HARD_FP_USE) == 3 && first.number(tag::FP_ARCH) == 0 {
        first.set(tag::HARD_FP_USE, 0);
    }
    let mut states_dsp = first.stated(tag::DSP_EXTENSION).is_some();
    for input in inputs {
        states_dsp |= input.stated(tag::DSP_EXTENSION).is_some();
        merged.add(input);
    }
    // The linker works this one out for any inputs, but writes it only if one of them does.
    if !states_dsp {
        merged.tags.0.remove(&tag::DSP_EXTENSION);
    }
    merged
}

/// Without defaults, and with the two tags first that govern how the others are read.
pub(super) fn in_written_order(tags: &Tags) -> Vec<(u64, &AttributeValue)> {
    let written = tags.0.iter().filter(|&(&tag, value)| match value {
        AttributeValue::Number(number) => *number != 0 || tag == tag::NO_DEFAULTS,
        AttributeValue::Text(text) => !text.is_empty(),
    });
    let mut written = Vec::from_iter(written.map(|(&tag, value)| (tag, value)));
    written.sort_by_key(|&(tag, _)| (tag != tag::CONFORMANCE, tag != tag::NO_DEFAULTS));
    written
}

impl Merged {
    fn add(&mut self, input: &Tags) {
        let has_floats = |tags: &Tags| tags.number(tag::FP_NUMBER_MODEL) != 0;
        if !has_floats(&self.tags)
            || (has_floats(input) && self.tags.number(tag::VFP_ARGS) == Tags::FITS_ALL)
        {
            self.tags.set(tag::VFP_ARGS, input.number(tag::VFP_ARGS));
        }
        // These merge even where neither side writes them out.
        let always = [tag::CPU_ARCH, tag::DSP_EXTENSION];
        let all = BTreeSet::from_iter(
            input
                .0
                .keys()
                .chain(self.tags.0.keys())
                .copied()
                .chain(always),
        );
        for tag in all {
            let (ours, theirs) = (self.tags.number(tag), input.number(tag));
            match tag {
                tag::CPU_RAW_NAME
                | tag::CPU_NAME
                | tag::ALSO_COMPATIBLE_WITH
                | tag::HARD_FP_USE
                | tag::VFP_ARGS => {}
                tag::CPU_ARCH => self.add_architecture(input),
                tag::FP_ARCH => self.add_unit(input),
                tag::OLD_MP_EXTENSION => self.tags.set(
                    tag::MP_EXTENSION,
                    theirs.max(self.tags.number(tag::MP_EXTENSION)),
                ),
                _ if tag == tag::CONFORMANCE || tag::name(tag).is_none() => {
                    // A tag that is not known may be ignored only if its number says so.
                    if tag % 128 < 64 && (ours | theirs != 0 || tag % 2 == 1) {
                        self.conflicts.insert(tag);
                    }
                    if self.tags.0.get(&tag) != input.0.get(&tag) {
                        self.tags.0.remove(&tag);
                    }
                }
                _ => match self.combined(tag, ours, theirs, input) {
                    Some(number) => self.tags.set(tag, number),
                    None => drop(self.conflicts.insert(tag)),
                },
            }
        }
    }

    /// The value of a numeric tag; `None` for a conflict.
    fn combined(&self, tag: u64, ours: u64, theirs: u64, input: &Tags) -> Option<u64> {
        let either = |neutral| match (ours == neutral, theirs == neutral) {
            (true, _) => Some(theirs),
            (false, is_neutral) => (is_neutral || ours == theirs).then_some(ours),
        };
        let is_profile =
            |value: u64, letters: &[u8]| letters.iter().any(|&letter| value == letter.into());
        Some(match tag {
            tag::OPTIMIZATION_GOALS | tag::FP_OPTIMIZATION_GOALS | tag::NO_DEFAULTS => ours,
            tag::ALIGN_PRESERVED | tag::RO_DATA => ours.min(theirs),
            tag::ALIGN_NEEDED | tag::FP_DENORMAL | tag::GOT_USE => {
                let strength = |value: &u64| match value {
                    1 | 2 => 3 - value,
                    _ => *value,
                };
                std::cmp::max_by_key(ours, theirs, strength)
            }
            tag::PROFILE if is_profile(ours, b"S") && is_profile(theirs, b"AR") => theirs,
            tag::PROFILE if is_profile(theirs, b"S") && is_profile(ours, b"AR") => ours,
            tag::PROFILE | tag::FP_16BIT_FORMAT => either(0)?,
            tag::VIRTUALIZATION if ours.max(theirs) <= 3 => ours | theirs,
            tag::VIRTUALIZATION => either(0)?,
            tag::PCS_CONFIG | tag::WCHAR => either(0).unwrap_or(ours),
            // The value 3 says that every enum of the interface has 32 bits, which fits both sides.
            tag::ENUM_SIZE if theirs != 0 && matches!(ours, 0 | 3) => theirs,
            tag::ENUM_SIZE => ours,
            tag::R9_USE => either(R9_UNUSED)?,
            tag::RW_DATA => {
                let is_r9_free =
                    matches!(self.tags.number(tag::R9_USE), R9_STATIC_BASE | R9_UNUSED);
                (theirs != RELATIVE_TO_STATIC_BASE || is_r9_free).then_some(ours.min(theirs))?
            }
            tag::WMMX_ARGS | tag::COMPATIBILITY => (ours == theirs).then_some(ours)?,
            tag::DIV_USE => match (ours, theirs) {
                (_, 1) if !may_divide(&self.tags) => 1,
                (1, _) if may_divide(input) => theirs,
                (_, 2) => 2,
                _ => ours,
            },
            tag::DSP_EXTENSION => {
                let architecture = input.number(tag::CPU_ARCH);
                let lacks_it = architecture <= 3
                    || (input.profile() == b'M' && architecture != V7E_M && theirs == 0);
                let own = self.tags.number(tag::CPU_ARCH);
                let is_implied =
                    own >= 4 && (b"ARS".contains(&self.tags.profile()) || own == V7E_M);
                if lacks_it {
                    ours
                } else {
                    u64::from(!is_implied)
                }
            }
            _ => ours.max(theirs),
        })
    }

    fn add_architecture(&mut self, input: &Tags) {
        let (ours, theirs) = (self.tags.number(tag::CPU_ARCH), input.number(tag::CPU_ARCH));
        let is_common_subset = |tags: &Tags| {
            tags.number(tag::CPU_ARCH) == V4T
                && tags.text(tag::ALSO_COMPATIBLE_WITH) == Some(ALSO_V6_M)
        };
        let subsets = (is_common_subset(&self.tags), is_common_subset(input));
        let combined = match subsets {
            (true, _) if !matches!(theirs, 0 | 1 | 15) => Some(theirs),
            (_, true) if !matches!(ours, 0 | 1 | 15) => Some(ours),
            (false, false) => architecture_of_both(ours.max(theirs), ours.min(theirs)),
            _ => None,
        };
        let Some(combined) = combined else {
            self.conflicts.insert(tag::CPU_ARCH);
            return;
        };
        if subsets != (true, true) {
            self.tags.0.remove(&tag::ALSO_COMPATIBLE_WITH);
        }
        self.tags.set(tag::CPU_ARCH, combined);
        // A name is written only if some input has one, though it may be made up.
        for tag in [tag::CPU_RAW_NAME, tag::CPU_NAME] {
            if self.tags.text(tag).or(input.text(tag)).is_none() {
                continue;
            }
            let source = [&self.tags, input]
                .into_iter()
                .zip([ours, theirs])
                .find(|it| it.1 == combined);
            let name = source
                .and_then(|(tags, _)| tags.text(tag))
                .filter(|name| !name.is_empty());
            let made_up = Tags::architecture_name(combined).filter(|_| tag == tag::CPU_NAME);
            let name = name.or(made_up).unwrap_or_default().into();
            self.tags.0.insert(tag, AttributeValue::Text(name));
        }
    }

    fn add_unit(&mut self, input: &Tags) {
        let (ours, theirs) = (self.tags.number(tag::FP_ARCH), input.number(tag::FP_ARCH));
        let precision = input.number(tag::HARD_FP_USE);
        if ours == 0 {
            self.tags.set(tag::HARD_FP_USE, precision);
        } else if theirs != 0 && precision != self.tags.number(tag::HARD_FP_USE) {
            self.tags.set(tag::HARD_FP_USE, 0);
        }
        let unit = |value| UNITS.get(usize::try_from(value).ok()?);
        let both = unit(ours)
            .zip(unit(theirs))
            .map(|(a, b)| (a.0.max(b.0), a.1 || b.1));
        let both = UNITS.iter().position(|&unit| Some(unit) == both);
        self.tags
            .set(tag::FP_ARCH, both.map_or(ours.max(theirs), |at| at as u64));
    }
}

fn may_divide(tags: &Tags) -> bool {
    let architecture = tags.number(tag::CPU_ARCH);
    match tags.number(tag::DIV_USE) {
        0 => (architecture == V7 && b"RM".contains(&tags.profile())) || architecture >= V7E_M,
        stated => stated != 1,
    }
}

/// The least architecture that runs code for two values of `Tag_CPU_arch`.
fn architecture_of_both(higher: u64, lower: u64) -> Option<u64> {
    Some(match (higher, lower) {
        (18..=20 | 23.., _) | (_, 18..=20) | (V6_M..=V7E_M, ..V4T) => return None,
        (8, V6KZ) | (V6K, 8) | (V6_M | 12, 8 | V7) => V7,
        (V6K | V6_M | 12, V6KZ) => V6KZ,
        (V6_M | 12, ..=V6K) => V6K,
        (15, 14) => 14,
        // The M profile of Armv8 takes only code for the M profile.
        (16, V6_M | 12 | 16) | (17 | 21, V7..=V7E_M | 16 | 17 | 21) => higher,
        (16 | 17 | 21, _) => return None,
        _ => higher,
    })
}
