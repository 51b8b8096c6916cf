//! The features that a back end gives one function, which are what its inliner compares.
//!
//! LLVM builds these in its code generator, whose defaults differ from those of the assembler's
//! subtarget, which [`Target::resolve`] follows.

use super::{is_true, value};
use crate::arch::{Target, Triple, arm, x86};
use crate::summary::Attributes;
use crate::tables::{BackEnd, FeatureSet, Flag, Vocabulary};
use crate::wording::{listed_up_to, quoted};
use crate::{Code, Diagnostic, Text, Toolchain, text};

const WAVE_SIZES: [&str; 3] = ["wavefrontsize16", "wavefrontsize32", "wavefrontsize64"];
const MOST_LISTED: usize = 8;

pub(super) struct Features<'a> {
    back_end: &'static BackEnd,
    tune: &'a str,
    set: FeatureSet,
}

impl<'a> Features<'a> {
    pub(super) fn of(
        toolchain: Toolchain,
        target: Target,
        triple: &Triple,
        attributes: &'a Attributes,
    ) -> Self {
        let back_end = target.back_end(toolchain);
        let vocabulary = &back_end.features;
        let (cpu, tune) = processors(toolchain, target, triple, attributes);
        let mut set = back_end.processor_features(cpu, tune);
        let flags: Vec<Flag> =
            Flag::list(value(attributes, "target-features").unwrap_or("")).collect();
        match target {
            Target::X86_64 => set = vocabulary.enable(set, &["sse2"]),
            Target::Arm => set |= arm::implicit_features(back_end, triple, cpu),
            Target::Amdgcn => {
                set |= vocabulary.set(&["enable-ds128", "enable-prt-strict-null"]);
                set = set - displaced_wave_sizes(vocabulary, &flags);
            }
            Target::Aarch64 | Target::I386 | Target::R600 | Target::Riscv(_) => {}
        }
        if is_true(attributes, "use-soft-float") {
            set |= vocabulary.set(&["soft-float"]);
        }
        for flag in &flags {
            vocabulary.apply(&mut set, flag);
        }
        let has_any = |names: &[&str]| !(set & vocabulary.set(names)).is_empty();
        let added = match target {
            Target::I386 | Target::X86_64
                if toolchain.release().adds_evex512
                    && matches!(cpu, "generic" | "pentium4" | "x86-64")
                    && x86::wants_evex512(&flags) =>
            {
                Some("evex512")
            }
            Target::Amdgcn if !has_any(&WAVE_SIZES[1..]) => {
                let is_recent = has_any(&["gfx10", "gfx11", "gfx12"]);
                (is_recent || toolchain.release().defaults_every_gpu_to_wave32)
                    .then_some("wavefrontsize32")
            }
            Target::Aarch64
            | Target::Amdgcn
            | Target::Arm
            | Target::I386
            | Target::R600
            | Target::Riscv(_)
            | Target::X86_64 => None,
        };
        Self {
            back_end,
            tune,
            set: set | vocabulary.set(added.as_slice()),
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.back_end.features.has(self.set, name)
    }

    /// The names in `set`, less those that others of them imply.
    fn names(&self, set: FeatureSet) -> Vec<&'static str> {
        let vocabulary = &self.back_end.features;
        vocabulary.names(vocabulary.roots(set)).collect()
    }
}

/// The processor, and the one that the function is tuned for.
fn processors<'a>(
    toolchain: Toolchain,
    target: Target,
    triple: &Triple,
    attributes: &'a Attributes,
) -> (&'a str, &'a str) {
    let stated = value(attributes, "target-cpu").unwrap_or("");
    let cpu = match (target, stated) {
        (Target::Amdgcn, "") if triple.os() == "amdhsa" => "generic-hsa",
        (Target::Amdgcn, "") => "generic",
        (Target::R600, "") => "r600",
        (
            Target::Aarch64
            | Target::Amdgcn
            | Target::Arm
            | Target::I386
            | Target::R600
            | Target::Riscv(_)
            | Target::X86_64,
            _,
        ) => target.processor_name(toolchain, triple, stated),
    };
    let tune = match (target, value(attributes, "tune-cpu"), stated) {
        (Target::Amdgcn | Target::Arm | Target::R600, ..) => cpu,
        (Target::I386 | Target::X86_64, None, "x86-64") => "generic",
        (Target::I386 | Target::X86_64, None, "")
        | (Target::I386 | Target::X86_64, Some(""), _) => "i586",
        (Target::Aarch64 | Target::I386 | Target::Riscv(_) | Target::X86_64, tune, _) => {
            let tune = tune.filter(|tune| !tune.is_empty());
            tune.map_or(cpu, |tune| target.processor_name(toolchain, triple, tune))
        }
    };
    (cpu, tune)
}

/// Asking for one wavefront size turns off those that the flags do not mention.
fn displaced_wave_sizes(vocabulary: &Vocabulary, flags: &[Flag]) -> FeatureSet {
    let mut displaced = WAVE_SIZES.to_vec();
    let asks = flags
        .iter()
        .any(|flag| flag.enables && displaced.contains(&&*flag.name));
    displaced.retain(|size| asks && flags.iter().all(|flag| flag.name != *size));
    vocabulary.set(&displaced)
}

/// Says so if the two functions do not spell their targets alike.
pub(super) fn respelled(caller: &Attributes, callee: &Attributes) -> Option<Diagnostic> {
    let mut keys = ["target-cpu", "target-features"].into_iter();
    let key = keys.find(|key| caller.get(key) != callee.get(key))?;
    let message = text![
        "the caller and the callee differ in ",
        key,
        ", which must be identical"
    ];
    let help = "build both functions with the same -mcpu and features";
    Some(Diagnostic::error(Code::InlineFeaturesMissing, message).with_help(help))
}

/// Says so if the callee's features are not among the caller's.
pub(super) fn missing(caller: &Features, callee: &Features) -> Option<Diagnostic> {
    let back_end = caller.back_end;
    let lacking = callee.set - caller.set - back_end.inlining_ignores - back_end.inlining_inverts;
    let imposed =
        (caller.set & (back_end.inlining_inverts | back_end.inlining_matches)) - callee.set;
    let (set, holder, other) = match (lacking.is_empty(), imposed.is_empty()) {
        (true, true) => return None,
        (true, false) => (imposed, "caller", "callee"),
        (false, _) => (lacking, "callee", "caller"),
    };
    let names = caller.names(set);
    let message = text![
        "the ",
        holder,
        " has ",
        listed_up_to(MOST_LISTED, &names),
        ", which the ",
        other,
        " lacks"
    ];
    let tuning = back_end
        .processor(callee.tune)
        .map(|tune| tune.tuning)
        .unwrap_or_default();
    let help = if !lacking.is_empty() && (lacking - tuning).is_empty() {
        text![
            "LLVM compares tuning too, and the callee is tuned for ",
            quoted(callee.tune),
            ": build both functions with the same -mtune"
        ]
    } else {
        let flags = Text::join(names.iter().map(|name| text!["+", name]), ",");
        text![
            "build both functions with the same -march or -mcpu, or add ",
            flags,
            " to the ",
            other,
            "'s target-features, as a target attribute does"
        ]
    };
    Some(Diagnostic::error(Code::InlineFeaturesMissing, message).with_help(help))
}
