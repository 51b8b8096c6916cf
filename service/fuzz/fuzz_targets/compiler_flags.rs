//! A triple and a compiler's command on one line, and the job that its driver prints on the next.

#![no_main]

use subtarget_rules::{Toolchain, abi, is_sound};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let toolchain = Toolchain::ALL[text.len() % Toolchain::ALL.len()];
    let words = |line: &str| Vec::from_iter(line.split_terminator(' ').map(str::to_owned));
    let (triple, rest) = text.split_once(' ').unwrap_or_default();
    let (command, expansion) = rest.split_once('\n').unwrap_or((rest, ""));
    let query = abi::Query {
        triple,
        command: &words(command),
        expansion: &words(expansion),
        ..abi::Query::default()
    };
    if let Ok(target) = abi::compute(toolchain, &query) {
        assert_eq!(
            target.fingerprint.is_empty(),
            !is_sound(&target.diagnostics)
        );
    }
});
