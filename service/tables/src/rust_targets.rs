//! What each of rustc's targets turns on before any flag.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::{Result, output};

const WITH_RULES: [&str; 7] = [
    "aarch64", "amdgpu", "arm", "riscv32", "riscv64", "x86", "x86_64",
];

/// A line for each target: its name, LLVM's architecture, processor, ABI and features. A dash
/// stands for nothing.
pub(crate) fn table() -> Result<String> {
    let mut rustc = Command::new("rustc");
    // Only unstable options print a target's definition.
    rustc.env("RUSTC_BOOTSTRAP", "1");
    rustc.args(["-Zunstable-options", "--print=all-target-specs-json"]);
    let targets: BTreeMap<String, Value> = serde_json::from_str(&output(&mut rustc)?)?;
    let mut table = String::new();
    for (name, target) in &targets {
        let field = |key: &str| target[key].as_str().unwrap_or_default();
        if !WITH_RULES.contains(&field("arch")) {
            continue;
        }
        let arch = field("llvm-target").split('-').next().unwrap_or_default();
        let abi = match (field("arch"), field("llvm-floatabi")) {
            ("arm", "hard") => "aapcs-vfp",
            _ => field("llvm-abiname"),
        };
        let mut features = Vec::from_iter(field("features").split_terminator(','));
        features.extend((target["crt-static-default"] == true).then_some("+crt-static"));
        let fields = [name, arch, field("cpu"), abi, &features.join(",")];
        table += &fields
            .map(|it| if it.is_empty() { "-" } else { it })
            .join(" ");
        table.push('\n');
    }
    Ok(table)
}
