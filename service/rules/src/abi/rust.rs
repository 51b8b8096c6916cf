//! Rust's names for targets and features.

use super::spelling::Spelling;
use crate::arch::{Target, Triple};
use crate::tables::{Flag, RUST_TARGETS, Vocabulary};

/// Rust counts the way of linking the C library among the features.
pub(super) const STATIC_RUNTIME: &str = "crt-static";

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

/// `flags` with LLVM's names in place of Rust's.
pub(super) fn in_llvm_names<'a>(
    target: Target,
    vocabulary: &Vocabulary,
    flags: &[Flag<'a>],
) -> Vec<Flag<'a>> {
    let names = match target {
        Target::Aarch64 => AARCH64_NAMES,
        Target::I386 | Target::X86_64 => X86_NAMES,
        Target::Amdgcn | Target::Arm | Target::R600 | Target::Riscv(_) => &[],
    };
    let mut renamed = Vec::with_capacity(flags.len());
    for flag in flags {
        match names.iter().find(|pair| pair.0 == flag.name) {
            Some((_, own)) => {
                renamed.extend(vocabulary.flags(flag.enables, vocabulary.set_of(own.split(','))))
            }
            None => renamed.push(flag.clone()),
        }
    }
    renamed
}

/// What rustc starts from. For a name that is not listed, the plainest target of the same
/// architecture stands in if LLVM does not know that.
pub(super) fn target(name: &str) -> Option<Spelling<'static>> {
    let (arch, rest) = name.split_at(name.find('-').unwrap_or(name.len()));
    let starting_with = |start: String| {
        RUST_TARGETS
            .lines()
            .filter(move |row| row.starts_with(&start))
    };
    let stand_in = || {
        let rows = starting_with(format!("{arch}-")).filter(|_| !is_llvm_architecture(arch));
        rows.min_by_key(|row| !row.contains("-linux-gnu") && !row.contains("-none"))
    };
    let row = starting_with(format!("{name} ")).next().or_else(stand_in)?;
    let mut fields = row
        .split(' ')
        .skip(1)
        .map(|field| if field == "-" { "" } else { field });
    let (llvm_arch, cpu, abi, features) = (
        fields.next()?,
        fields.next()?,
        fields.next()?,
        fields.next()?,
    );
    let mut spelling = Spelling {
        // rustc gives LLVM one triple for several systems, so the rest stays as it is.
        triple: [llvm_arch, rest].concat(),
        cpu: cpu.to_owned(),
        abi,
        closes_isa: true,
        is_static_by_default: Some(features.contains(STATIC_RUNTIME)),
        ..Spelling::default()
    };
    add_features(&mut spelling, features);
    Some(spelling)
}

/// As [`target`], for a name that says more than LLVM would read in it.
pub(super) fn target_unknown_to_llvm(name: &str, with_features: bool) -> Option<Spelling<'static>> {
    let arch = name.split('-').next()?;
    if is_llvm_architecture(arch) && !name.ends_with("-softfloat") {
        return None;
    }
    let spelling = target(name)?;
    Some(match with_features {
        true => spelling,
        false => Spelling {
            triple: spelling.triple,
            ..Spelling::default()
        },
    })
}

fn is_llvm_architecture(arch: &str) -> bool {
    Triple::parse(arch).target().is_ok() && !arch.ends_with("neon")
}

/// Adds a list of `-C target-feature`, where two names mean more than in LLVM.
pub(super) fn add_features<'a>(spelling: &mut Spelling<'a>, list: &'a str) {
    let is_aarch64 = Triple::parse(&spelling.triple).target() == Ok(Target::Aarch64);
    for flag in Flag::list(list) {
        match (flag.enables, &*flag.name) {
            (false, "neon") if is_aarch64 => spelling.add_flags("-fp-armv8"),
            (true, "sse4.2") => spelling.add_flags("+crc32"),
            _ => {}
        }
        spelling.flags.push(flag);
    }
}
