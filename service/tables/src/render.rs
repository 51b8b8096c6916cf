//! Writes the facts as the Rust types of `subtarget_rules::tables`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::probe::{Facts, Records};
use crate::vocabulary::Vocabulary;
use crate::{COMMAND, Result};

const BACK_ENDS: [&str; 5] = ["aarch64", "amdgcn", "r600", "riscv", "x86"];

pub(crate) fn tables(facts: &Facts) -> Result<String> {
    let features_of = BACK_ENDS.map(|name| facts.get(name, "feature").len());
    let most_names = features_of
        .into_iter()
        .fold(facts.get("riscv", "extension").len(), usize::max);
    let mut out = format!(
        "// @generated from LLVM {} by `{COMMAND}`. Do not edit.\n\n\
         use super::*;\n\n\
         pub(super) const MOST_NAMES: usize = {most_names};\n\n\
         pub(crate) static TABLES: Tables = Tables {{\n",
        facts.version
    );
    for name in BACK_ENDS {
        writeln!(out, "{name}: BackEnd {{\n{}}},", back_end(facts, name)?)?;
    }
    writeln!(out, "isa: IsaTable {{\n{}}},", isa(facts)?)?;
    out += &aarch64_march(facts);
    out += &gpus(facts)?;
    out += &libcalls(facts.get("lto", "libcall"));
    let functions = wrapped(facts.get("library", "function").keys().cloned());
    out += &format!("library_functions: \"\n{functions}\",\n");
    Ok(out + "};\n")
}

fn features<'a>(facts: &'a Facts, back_end: &str) -> Vocabulary<'a> {
    let features = facts.get(back_end, "feature");
    Vocabulary::new(features, features)
}

fn back_end(facts: &Facts, name: &str) -> Result<String> {
    let features = features(facts, name);
    let mut out = format!("features: Vocabulary {{\n{}}},\n", vocabulary(&features));
    out += &processors(facts, name, &features)?;
    for kind in ["selectable", "inlining-ignores", "inlining-inverts"] {
        let set = features.set(facts.get(name, kind).keys());
        writeln!(out, "{}: {set},", kind.replace('-', "_"))?;
    }
    Ok(out)
}

fn vocabulary(vocabulary: &Vocabulary) -> String {
    let rows = vocabulary.names.iter().enumerate().map(|(at, name)| {
        let (implied, implying) = (vocabulary.implied(at), vocabulary.implying(at));
        format!("/* {name} */ Implications({implied}, {implying})")
    });
    names("names", &vocabulary.names) + &list("implications", rows)
}

fn processors(facts: &Facts, back_end: &str, features: &Vocabulary) -> Result<String> {
    let get = |kind| facts.get(back_end, kind);
    let canonical = |name: &String| get("alias").get(name).map_or(name, |to| &to[0]).clone();
    let all = get("processor").keys().chain(get("alias").keys());
    let known = all.filter(|name| get("processor").contains_key(&canonical(name)));
    let known: Vec<&String> = known.collect::<BTreeSet<_>>().into_iter().collect();
    let mut rows = Vec::new();
    for name in &known {
        let target = canonical(name);
        let position = known
            .binary_search(&&target)
            .map_err(|_| "alias of an alias")?;
        let own_or_target = |kind| get(kind).get(*name).or(get(kind).get(&target));
        let [own, tuning, granted] = ["processor", "tuning", "granted"]
            .map(|kind| features.closed_set(own_or_target(kind).into_iter().flatten()));
        rows.push(format!(
            "/* {name} */ Processor {{ canonical: {position}, features: {own}, tuning: {tuning}, \
             granted: {granted} }}"
        ));
    }
    Ok(names("processor_names", &known) + &list("processors", rows))
}

fn isa(facts: &Facts) -> Result<String> {
    let listed = facts.get("riscv", "extension");
    let extensions = Vocabulary::new(listed, facts.get("riscv", "implication"));
    let features = features(facts, "riscv");
    let mut rows = Vec::new();
    for (name, fields) in listed {
        let [major, minor, feature] = fields.as_slice() else {
            return Err(format!("the extension {name} is listed twice").into());
        };
        rows.push(format!(
            "/* {name} */ Extension {{ version: Version({major}, {minor}), feature: {}, \
             is_experimental: {} }}",
            features.position(feature)?,
            feature != name
        ));
    }
    let profiles = facts.get("riscv", "profile").iter();
    let profiles = profiles.map(|(name, isa)| format!("({name:?}, {:?})", isa[0]));
    let head = format!(
        "vocabulary: Vocabulary {{\n{}}},\n",
        vocabulary(&extensions)
    );
    Ok(head + &list("extensions", rows) + &list("profiles", profiles))
}

fn aarch64_march(facts: &Facts) -> String {
    let features = features(facts, "aarch64");
    let sets = |kind| {
        let records = facts.get("aarch64", kind).iter();
        records.map(|(name, given)| format!("({name:?}, {})", features.closed_set(given)))
    };
    let architectures = list("aarch64_architectures", sets("architecture"));
    architectures + &list("aarch64_modifiers", sets("modifier"))
}

fn gpus(facts: &Facts) -> Result<String> {
    let mut rows = Vec::new();
    for back_end in ["amdgcn", "r600"] {
        for (name, settings) in facts.get(back_end, "gpu") {
            let number = facts.gpu_number(back_end, name)?;
            let settings = Vec::from_iter(BTreeSet::from_iter(settings));
            rows.push(format!(
                "Gpu {{ name: {name:?}, number: {number}, settings: &{settings:?} }}"
            ));
        }
    }
    Ok(list("gpus", rows))
}

fn libcalls(architectures_by_call: &Records) -> String {
    let mut groups: BTreeMap<BTreeSet<&String>, Vec<String>> = BTreeMap::new();
    for (call, architectures) in architectures_by_call {
        let group = groups.entry(architectures.iter().collect()).or_default();
        group.push(call.escape_default().to_string());
    }
    let rows = groups.into_iter().map(|(architectures, calls)| {
        let (architectures, calls) = (Vec::from_iter(architectures), wrapped(calls));
        format!("Libcalls {{ architectures: &{architectures:?}, names: \"\n{calls}\" }}")
    });
    list("libcalls", rows)
}

fn names(field: &str, names: &[impl std::fmt::Debug]) -> String {
    let quoted = names.iter().map(|name| format!("{name:?},"));
    format!("{field}: &[\n{}],\n", wrapped(quoted))
}

fn list(field: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rows: String = rows
        .into_iter()
        .map(|row| format!("    {row},\n"))
        .collect();
    format!("{field}: &[\n{rows}],\n")
}

fn wrapped(words: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 100 => line.extend([" ", &word]),
            _ => lines.push(format!("    {word}")),
        }
    }
    lines.join("\n") + "\n"
}
