//! Rust's names for targets and features.

use super::{Target, Triple};
use crate::Toolchain;
use crate::tables::{FeatureSet, Flag, RUST_TARGETS, Vocabulary};

/// Rust counts the way of linking the C library among the features.
pub(crate) const STATIC_RUNTIME: &str = "crt-static";

const X86_NAMES: &[(&str, &str)] = &[
    ("apxf", "ccmp,cf,egpr,ndd,nf,ppx,push2pop2,zu"),
    ("bmi1", "bmi"),
    ("cmpxchg16b", "cx16"),
    ("lahfsahf", "sahf"),
    ("pclmulqdq", "pclmul"),
    ("rdrand", "rdrnd"),
];
const AARCH64_NAMES: &[(&str, &str)] = &[
    ("dpb", "ccpp"),
    ("dpb2", "ccdp"),
    ("fcma", "complxnum"),
    ("fhm", "fp16fml"),
    ("flagm2", "altnzcv"),
    ("fp16", "fullfp16"),
    ("frintts", "fptoint"),
    ("paca", "pauth"),
    ("pacg", "pauth"),
    ("pmuv3", "perfmon"),
    ("rcpc2", "rcpc-immo"),
];

/// The features behind a name that only Rust has; `None` if the release lacks them all.
pub(super) fn features(target: Target, vocabulary: &Vocabulary, name: &str) -> Option<FeatureSet> {
    let names = match target {
        Target::Aarch64 => AARCH64_NAMES,
        Target::I386 | Target::X86_64 => X86_NAMES,
        Target::Amdgcn | Target::Arm | Target::R600 | Target::Riscv(_) => &[],
    };
    let (_, own) = names.iter().find(|pair| pair.0 == name)?;
    Some(vocabulary.set_of(own.split(','))).filter(|set| !set.is_empty())
}

/// `flags` with LLVM's names in place of Rust's.
pub(crate) fn in_llvm_names<'a>(
    target: Target,
    vocabulary: &Vocabulary,
    flags: &[Flag<'a>],
) -> Vec<Flag<'a>> {
    let mut renamed = Vec::with_capacity(flags.len());
    for flag in flags {
        match features(target, vocabulary, &flag.name) {
            Some(own) => renamed.extend(vocabulary.flags(flag.enables, own)),
            None => renamed.push(flag.clone()),
        }
    }
    renamed
}

/// The flags of a list for `-C target-feature`, where two names mean more than in LLVM.
pub(crate) fn flags<'a>(triple: &str, list: &'a str) -> Vec<Flag<'a>> {
    let target = Triple::parse(triple).target();
    let is_aarch64 = target == Ok(Target::Aarch64);
    let is_x86 = matches!(target, Ok(Target::I386 | Target::X86_64));
    let brings_sse4_2 = |name: &str| {
        let x86 = &Target::X86_64.back_end(Toolchain::default()).features;
        x86.has(x86.enable(FeatureSet::default(), &[name]), "sse4.2")
    };
    let each = Flag::list(list).flat_map(|flag| {
        let companion = match (flag.enables, &*flag.name) {
            (false, "neon") if is_aarch64 => "-fp-armv8",
            (true, name) if is_x86 && brings_sse4_2(name) => "+crc32",
            _ => "",
        };
        Flag::list(companion).chain([flag])
    });
    each.collect()
}

/// What rustc starts from for one of its targets.
pub(crate) struct RustTarget {
    /// With LLVM's architecture. rustc gives LLVM one triple for several systems, so the rest stays.
    pub(crate) triple: String,
    pub(crate) cpu: &'static str,
    pub(crate) abi: &'static str,
    pub(crate) flags: Vec<Flag<'static>>,
}

impl RustTarget {
    /// One of the targets that rustc lists.
    pub(crate) fn listed(name: &str) -> Option<Self> {
        Self::of_row(rows_starting(&format!("{name} ")).next()?, name)
    }

    /// For a name that is not listed, the plainest target of the same architecture stands in if
    /// LLVM does not know that.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::listed(name).or_else(|| {
            let arch = name
                .split('-')
                .next()
                .filter(|it| !is_llvm_architecture(it))?;
            let is_special = |row: &&str| !row.contains("-linux-gnu") && !row.contains("-none");
            Self::of_row(
                rows_starting(&format!("{arch}-")).min_by_key(is_special)?,
                name,
            )
        })
    }

    /// As [`RustTarget::named`], for a name that says more than LLVM would read in it.
    pub(crate) fn unknown_to_llvm(name: &str) -> Option<Self> {
        let is_known =
            is_llvm_architecture(name.split('-').next()?) && !name.ends_with("-softfloat");
        (!is_known).then(|| Self::named(name))?
    }

    fn of_row(row: &'static str, name: &str) -> Option<Self> {
        let mut fields = row.split(' ').skip(1);
        let mut field = || fields.next().map(|it| if it == "-" { "" } else { it });
        let (arch, cpu, abi, features) = (field()?, field()?, field()?, field()?);
        let triple = [arch, &name[name.find('-').unwrap_or(name.len())..]].concat();
        Some(Self {
            flags: flags(&triple, features),
            triple,
            cpu,
            abi,
        })
    }

    /// All that its code may use; `None` unless it is for `target`.
    pub(super) fn offered(&self, toolchain: Toolchain, target: Target) -> Option<FeatureSet> {
        let triple = Triple::parse(&self.triple);
        let back_end = target.back_end(toolchain);
        let flags = in_llvm_names(target, &back_end.features, &self.flags);
        (triple.target() == Ok(target)).then(|| {
            target
                .resolve(toolchain, &triple, self.cpu, &flags)
                .features
        })
    }
}

fn rows_starting(start: &str) -> impl Iterator<Item = &'static str> {
    RUST_TARGETS
        .lines()
        .filter(move |row| row.starts_with(start))
}

fn is_llvm_architecture(arch: &str) -> bool {
    Triple::parse(arch).target().is_ok() && !arch.ends_with("neon")
}
