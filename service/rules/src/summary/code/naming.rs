//! What a symbol's name gives away about dispatch.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// Pieces of names, separated by white space, to be looked for all at once and in either case.
pub struct Fragments {
    list: &'static str,
    searcher: OnceLock<Option<AhoCorasick>>,
}

impl Fragments {
    pub const fn new(list: &'static str) -> Self {
        Self {
            list,
            searcher: OnceLock::new(),
        }
    }

    pub fn are_in(&self, name: &[u8]) -> bool {
        let searcher = self.searcher.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            builder
                .ascii_case_insensitive(true)
                .kind(Some(AhoCorasickKind::DFA));
            builder.build(self.list.split_ascii_whitespace()).ok()
        });
        searcher.as_ref().is_some_and(|it| it.is_match(name))
    }
}

/// Whether importing the name shows that a module asks which processor it runs on.
pub fn marks_a_test(name: &[u8]) -> bool {
    static MARKS: Fragments = Fragments::new(
        "cpu getauxval elf_aux_info hwcap simd supportedtargets supported_targets chosentarget
        ia32cap armcap std_detect x86_features arm_features hasavx has_avx hassse has_sse hasneon
        has_neon hassve has_sve",
    );
    // Scheduling, and the vector types that Rust's own library uses on any processor.
    static LOOKALIKES: Fragments = Fragments::new(
        "sched_getcpu __sched_cpu getcpuclockid num_cpus
        core_arch4simd core_arch..simd core_simd simd_contains",
    );
    MARKS.are_in(name) && !LOOKALIKES.are_in(name)
}

/// A half of the test that runs an instruction and catches `SIGILL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Installs a signal handler.
    Catch,
    /// Marks the place that the handler returns to.
    Return,
}

impl Probe {
    pub fn of(name: &str) -> Option<Self> {
        match name.trim_start_matches('_') {
            "sigaction" | "signal" | "sysv_signal" => Some(Self::Catch),
            "sigsetjmp" | "setjmp" => Some(Self::Return),
            _ => None,
        }
    }
}

/// Whether the name says which instructions its function needs, as `dot_avx2` does.
pub fn names_an_isa(name: &[u8]) -> bool {
    static UNMISTAKABLE: Fragments = Fragments::new(
        "avx sse3 sse4 sse_4 vnni f16c popcnt lzcnt clmul aesni bmi1 bmi2 fma3 fma4 gfni haswell
        skylake icelake sandybridge nehalem znver x86_64_v neon sve2 dotprod i8mm armv8 armv9 asimd
        neoverse fp16 bf16",
    );
    // These are too short to count within a longer word.
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "sse", "bmi", "fma", "xop", "amx", "apx", "adx", "hsw", "skx", "zen", "sve", "sme", "lse",
        "rdm", "mops", "rcpc",
    ];
    // Intel's libraries end a kernel's name with the code of its processor.
    const INTEL_ENDINGS: [&[u8]; 8] = [
        b"_u8", b"_n8", b"_y8", b"_h8", b"_e9", b"_l9", b"_k0", b"_z0",
    ];
    // The vector function ABI has the ISA in the letter after its prefix.
    matches!(
        name,
        [
            b'_',
            b'Z',
            b'G',
            b'V',
            b'b'..=b'e' | b'n' | b's',
            b'M' | b'N',
            ..
        ]
    ) || UNMISTAKABLE.are_in(name)
        || INTEL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || has_word(name, WORDS)
}

/// Whether the name is like that of one implementation among several, such as `sum_fast`.
pub fn names_a_variant(name: &[u8]) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "fast", "faster", "simd", "vec", "vector", "vectorized", "vectorised", "wide", "opt",
        "optimized", "optimised", "accel", "accelerated", "native", "kernel", "asm", "hw", "impl",
        "turbo",
    ];
    let names_a_level = matches!(name, [.., b'v' | b'V', b'2'..=b'4']);
    names_a_level || names_an_isa(name) || has_word(name, WORDS)
}

/// A name's words are its runs of letters, split again where a capital follows a small letter.
fn has_word(name: &[u8], wanted: &[&str]) -> bool {
    let continues = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let runs = name.split(|byte| !byte.is_ascii_alphabetic());
    let mut words = runs.flat_map(|run| run.chunk_by(continues));
    words.any(|word| {
        wanted
            .iter()
            .any(|it| it.as_bytes().eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(predicate: fn(&[u8]) -> bool, yes: &str, no: &str) {
        for (names, expected) in [(yes, true), (no, false)] {
            for name in names.split(' ') {
                assert_eq!(predicate(name.as_bytes()), expected, "{name}");
            }
        }
    }

    #[test]
    fn imports_that_ask_about_the_processor_mark_a_test() {
        check(
            marks_a_test,
            "__cpu_model getauxval OPENSSL_ia32cap_P _ZN3hwy16SupportedTargetsEv SDL_HasAVX2 has_sve",
            "memcpy sched_getcpu pthread_getcpuclockid __aarch64_have_lse_atomics hash_set \
             _ZN4core9core_arch4simd5i8x165splat17hE _ZN4core3str7pattern13simd_contains17hE",
        );
    }

    #[test]
    fn short_isa_names_count_only_as_whole_words() {
        check(
            names_an_isa,
            "dot_avx2 crc_SSE42 MulSve _ZN6N_AVX33sumEv _ZGVdN4v_sin gemm_fp16 add_lse",
            "assert_false parse_message resolve fmax submit printf_fp _ZGVZ4mainE1x",
        );
        check(
            names_a_variant,
            "sum_fast sumV3 dot_avx2",
            "deflate luaV_execute",
        );
    }
}
