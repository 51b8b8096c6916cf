//! A triple, a processor or target ID, features and an ABI, with spaces between them.

#![no_main]

use std::hint::black_box;

use subtarget_rules::function::check_inlining;
use subtarget_rules::{Toolchain, abi, is_sound};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let toolchain = Toolchain::ALL[text.len() % Toolchain::ALL.len()];
    let mut words = text.splitn(4, ' ');
    let [triple, cpu, features, abi] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let query = abi::Query {
        triple,
        cpu,
        features: &[features.to_owned()],
        abi,
        ..abi::Query::default()
    };
    if let Ok(target) = abi::compute(toolchain, &query) {
        assert_eq!(
            target.fingerprint.is_empty(),
            !is_sound(&target.diagnostics)
        );
        assert!(target.features.is_sorted());
    }

    let caller = [("target-cpu", cpu)].into_iter().collect();
    let callee = [("target-features", features)].into_iter().collect();
    black_box(check_inlining(toolchain, triple, &caller, &callee).ok());
});
