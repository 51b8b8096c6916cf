//! Damaged copies of stored records: each is refused, or is a record that the rules can bear.

#[path = "merge/modules.rs"]
mod modules;

use std::fmt::Debug;

use modules::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtarget_rules::check::attributes;
use subtarget_rules::ir_type::Parser;
use subtarget_rules::summary::*;
use subtarget_rules::{Toolchain, is_sound, kernel};

/// Passes on each damaged copy that still decodes.
fn mutate<T>(record: &T, mut then: impl FnMut(T))
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    const ROUNDS: usize = 1000;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut decoded = 0;
    for _ in 0..ROUNDS {
        let mut bytes = to_bytes(record);
        let at = rng.usize(..bytes.len());
        match rng.u8(..5) {
            0 => bytes.truncate(at),
            // As a length, this declares 2^56 entries.
            1 => drop(bytes.splice(at..at, [0x80; 8].into_iter().chain([1]))),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        if let Some(damaged) = from_bytes::<T>(&bytes) {
            assert_eq!(from_bytes(&to_bytes(&damaged)).as_ref(), Some(&damaged));
            decoded += 1;
            then(damaged);
        }
    }
    assert!((ROUNDS / 20..ROUNDS).contains(&decoded), "{decoded}");
}

#[test]
fn a_damaged_summary_is_refused_or_can_be_judged() {
    let files = files![
        arch("rv64i2p1_m2p0").word(FEATURES, 2),
        riscv_ir().abi("lp64").isa("rv64gc").function("", "+zba")
    ];
    let (mut sound, mut unsound) = (0, 0);
    mutate(&FileSummary { modules: files }, |file| {
        let modules = modules(&file.modules);
        let merged = merge(Toolchain::default(), &file.modules, "rv64gc");
        let resolved = attributes::resolve(
            Default::default(),
            None,
            Toolchain::default(),
            &modules,
            Default::default(),
        );
        let (Ok(merged), Ok(resolved)) = (merged, resolved) else {
            return;
        };
        match is_sound(&merged.diagnostics) {
            true => sound += 1,
            false => unsound += 1,
        }
        for requirement in &merged.requirements {
            assert!((1..=modules.len()).contains(&requirement.module_count));
        }
        for found in merged.diagnostics.iter().chain(&resolved.diagnostics) {
            assert!(!found.modules.is_empty(), "no file is named: {found:?}");
        }
    });
    assert!(sound > 0 && unsound > 0, "{sound} sound, {unsound} not");
}

#[test]
fn a_damaged_name_table_is_refused_or_lists_only_stored_text() {
    let names = ["main", "größe", ""];
    let functions = FunctionTable::from_iter(names.map(|name| (name, Function::default())));
    let mut short = 0;
    mutate(&functions, |table| {
        let listed = String::from_iter(table.iter().map(|(name, _)| name));
        let stored = String::from_utf8_lossy(&to_bytes(&table)).into_owned();
        let mut stored = stored.chars();
        assert!(listed.chars().all(|letter| stored.any(|it| it == letter)));
        short += usize::from(table.iter().count() < names.len());
    });
    assert!(short > 0, "no damaged length pointed outside the names");
}

#[test]
fn damaged_kernels_are_refused_or_can_be_laid_out() {
    let mut parser = Parser::new(8);
    let argument = parser.parse_all(b"{ [4 x <3 x i16>], ptr }").unwrap();
    let interfaces = Interfaces {
        vector_names: vec!["_ZGVdN4v_sin".into()],
        kernels: vec![Kernel {
            name: "k".into(),
            group: 0,
            parameters: vec![KernelParameter::Value(argument)],
        }],
        types: parser.finish(),
    };
    let file = FileSummary {
        modules: files![gpu_ir()],
    };
    let (mut laid_out, mut refused) = (0, 0);
    mutate(&interfaces, |damaged| {
        let damaged = [damaged];
        let Ok(layouts) = kernel::lay_out_kernels(&file, &damaged) else {
            refused += 1;
            return;
        };
        assert_eq!(layouts.len(), damaged[0].kernels.len());
        for argument in layouts.iter().flat_map(|layout| &layout.arguments) {
            assert!(argument.offset + argument.size <= layouts[0].segment_size);
            laid_out += 1;
        }
    });
    assert!(
        laid_out > 0 && refused > 0,
        "{laid_out} laid out, {refused} refused"
    );
}
