//! Collects a module's vector-ABI names.

use subtarget_rules::summary::Str;

/// The attribute that lists a function's vector variants.
pub(crate) const VARIANTS_KEY: &[u8] = b"vector-function-abi-variant";

/// Whether `name` begins like a vector-ABI name. C++ guard variables share only the `_ZGV`.
pub(crate) fn is_vector_name(name: &[u8]) -> bool {
    let after_isa = match name.strip_prefix(b"_ZGV") {
        Some([b'a'..=b'z', rest @ ..]) => Some(rest),
        Some(rest) => rest.strip_prefix(b"_LLVM_"),
        None => None,
    };
    matches!(after_isa, Some([b'M' | b'N', ..]))
}

#[derive(Default)]
pub(crate) struct VectorNames(Vec<Str>);

impl VectorNames {
    /// Keeps `name` if it is a vector-ABI name.
    pub(crate) fn offer(&mut self, name: &[u8]) {
        if is_vector_name(name) {
            self.0.push(String::from_utf8_lossy(name).into());
        }
    }

    /// Keeps the variants that an attribute lists, or the key that `omp declare simd` wrote.
    pub(crate) fn offer_attribute(&mut self, key: &[u8], value: &[u8]) {
        if key == VARIANTS_KEY {
            let variants = value.split(|&byte| byte == b',');
            variants.for_each(|variant| self.offer(variant));
        } else {
            self.offer(key);
        }
    }

    pub(crate) fn into_sorted(mut self) -> Vec<Str> {
        self.0.sort_unstable();
        self.0.dedup();
        self.0
    }
}
