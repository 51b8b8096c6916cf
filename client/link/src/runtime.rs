//! Knows the toolchain's runtime by name. What a driver adds is its runtime too, whatever the name.

use std::path::Path;

/// The C library with the parts that it once kept apart, and the compilers' and C++'s libraries.
const LIBRARIES: &str = "\
    libc libc_nonshared libm libmvec libmvec_nonshared libpthread libdl librt libutil \
    libgcc libgcc_s libgcc_eh libstdc++ libstdc++exp libstdc++fs libstdc++_nonshared libsupc++ \
libc++ libc++abi libc++experimental libc++fs ld ld64";
const START_FILES: &str = "\
    crt1 Scrt1 rcrt1 gcrt1 grcrt1 crti crtn crtbegin crtbeginS crtbeginT crtend crtendS";
const PREFIXES: [&str; 4] = ["ld-linux", "ld-musl-", "libclang_rt.", "clang_rt.crt"];

pub(crate) fn is_runtime(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
    // glibc has `libm-2.36.a` behind its script `libm.a`.
    let stem = stem.strip_suffix("-2").unwrap_or(stem);
    let is_among = |names: &str| names.split(' ').any(|known| known == stem);
    let is_library = suffix.split('.').any(|part| part == "a" || part == "so");
    (is_library && is_among(LIBRARIES))
        || (suffix == "o" && is_among(START_FILES))
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::is_runtime;

    #[test]
    fn the_runtime_is_told_from_its_namesakes() {
        for name in "/lib/libc.so.6 libm-2.36.a libstdc++.a ld-linux-x86-64.so.2 Scrt1.o".split(' ')
        {
            assert!(is_runtime(name.as_ref()), "{name}");
        }
        for name in "libc.o libcurl.so libm-extra.a ld.o crt1.a libc/util.a".split(' ') {
            assert!(!is_runtime(name.as_ref()), "{name}");
        }
    }
}
