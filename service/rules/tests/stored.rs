//! Damaged copies of stored records: each is refused, or is a record that the rules can bear.

#[path = "merge/modules.rs"]
mod modules;

use std::fmt::Debug;

use modules::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtarget_rules::ir_type::Parser;
use subtarget_rules::summary::*;
use subtarget_rules::{Toolchain, kernel, merge, sections};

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
    mutate(&FileSummary { modules: files }, |file| {
        let modules = modules(&file.modules);
        merge::merge(Toolchain::default(), &modules, "rv64gc").ok();
        sections::resolve(Toolchain::default(), &modules).ok();
    });
}

#[test]
fn a_damaged_name_table_is_refused_or_can_be_listed() {
    let names = ["main", "größe", ""].into_iter();
    let symbols: SymbolTable = names
        .clone()
        .map(|name| (name, SymbolKind::Common))
        .collect();
    mutate(&symbols, |table| {
        assert!(table.iter().count() <= table.len())
    });
    let functions: FunctionTable = names.map(|name| (name, Function::default())).collect();
    mutate(&functions, |table| {
        assert!(table.iter().count() <= table.len())
    });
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
    mutate(&interfaces, |damaged| {
        kernel::lay_out_kernels(&file, &[damaged]).ok();
    });
}
