//! Module flags that LTO cannot merge.

use crate::finding::{Blame, Clash, Conflict, Finding};
use crate::ordered::OrderedMap;
use crate::summary::{FlagValue, IrSummary, Module, ModuleFlag};
use crate::wording::{HAS, listed, quoted};
use crate::{Code, Severity, Text, text};

/// Flags merge into those of the first module that has them.
const BLAME: Blame = Blame::FirstAndDiffering;

/// No real link comes near this many.
const MOST_CONFLICTS: usize = 16;

// Merge behaviours.
const ERROR: u32 = 1;
const WARNING: u32 = 2;
const REQUIRE: u32 = 3;
const OVERRIDE: u32 = 4;
const MAX: u32 = 7;
const MIN: u32 = 8;

/// The flags that clang's options set.
const OPTIONS: [(&str, &str); 11] = [
    ("Code Model", "-mcmodel"),
    (
        "EnableSplitLTOUnit",
        "-fsplit-lto-unit or -fno-split-lto-unit",
    ),
    ("Large Data Threshold", "-mlarge-data-threshold"),
    ("ProfileSummary", "-fprofile-use profile"),
    ("SmallDataLimit", "-msmall-data-limit"),
    ("amdhsa_code_object_version", "-mcode-object-version"),
    ("min_enum_size", "-fshort-enums or -fno-short-enums"),
    ("override-stack-alignment", "-mstack-alignment"),
    ("stack-protector-guard", "-mstack-protector-guard"),
    ("target-abi", "-mabi"),
    ("wchar_size", "-fshort-wchar or -fno-short-wchar"),
];
const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

/// What must be equal for two modules' flags to merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Demand<'a> {
    behavior: u32,
    value: Option<&'a FlagValue>,
}

pub(super) fn full_lto_conflicts<'a>(loaded: &[Module<'a>]) -> impl Iterator<Item = Finding<'a>> {
    conflicts(loaded, IrSummary::joins_full_lto).map(|found| found.over(Conflict::Lto))
}

pub(crate) fn thin_lto_conflicts<'a>(loaded: &[Module<'a>]) -> impl Iterator<Item = Finding<'a>> {
    conflicts(loaded, IrSummary::is_thin).map(|mut conflict| {
        conflict.diagnostic.severity = Severity::Warning;
        let when = "the link fails only if ThinLTO imports a function from one into the other";
        conflict.diagnostic.notes.push(when.into());
        conflict
    })
}

fn conflicts<'a>(
    loaded: &[Module<'a>],
    takes_part: fn(&IrSummary) -> bool,
) -> impl Iterator<Item = Finding<'a>> {
    let mut by_key = OrderedMap::default();
    for &module in loaded {
        let ir = module.ir().filter(|ir| takes_part(ir));
        for flag in ir
            .iter()
            .flat_map(|ir| ir.flags.iter())
            .filter(|flag| flag.behavior != REQUIRE)
        {
            let (key, behavior) = upgraded(flag);
            let value = matches!(behavior, ERROR | OVERRIDE).then_some(&flag.value);
            let demands: &mut Vec<_> = by_key.entry(key).or_default();
            demands.push((module, Demand { behavior, value }));
        }
    }
    let each = by_key.into_iter();
    each.filter_map(|(key, demands)| Some(conflict(key, &clash(&demands)?, &demands)))
        .take(MOST_CONFLICTS)
}

/// The key and behaviour after LLVM has brought older bitcode up to date.
fn upgraded(flag: &ModuleFlag) -> (&str, u32) {
    let key = &*flag.key;
    match (key, flag.behavior) {
        ("PIC Level", ERROR | MAX) | ("branch-target-enforcement", ERROR) => (key, MIN),
        (_, ERROR) if key.starts_with("sign-return-address") => (key, MIN),
        ("PIE Level", ERROR) => (key, MAX),
        ("amdgpu_code_object_version", behavior) => ("amdhsa_code_object_version", behavior),
        (_, behavior) => (key, behavior),
    }
}

/// Flags merge in load order. Once one overrides, only other overrides can clash with it.
fn clash<'a>(demands: &[(Module<'a>, Demand<'a>)]) -> Option<Clash<'a, Demand<'a>>> {
    let overrides = |(_, demand): &(Module, Demand)| demand.behavior == OVERRIDE;
    let merged = demands.iter().copied().take_while(|each| !overrides(each));
    let firm = merged
        .clone()
        .find(|(_, demand)| demand.behavior != WARNING);
    let absorbs_warnings = firm.is_some_and(|(_, demand)| matches!(demand.behavior, MAX | MIN));
    let merged = merged.filter(|(_, demand)| !(absorbs_warnings && demand.behavior == WARNING));
    BLAME
        .clash(merged)
        .or_else(|| BLAME.clash(demands.iter().copied().filter(overrides)))
}

fn conflict<'a>(key: &str, clash: &Clash<'a, Demand<'a>>, all: &[(Module, Demand)]) -> Finding<'a> {
    let behavior = clash.expected.value.behavior;
    let behaviors_differ = all.iter().any(|(_, demand)| demand.behavior != behavior);
    let describe = |demand: Demand| match demand.value.filter(|_| !behaviors_differ) {
        Some(value) => text![
            "the module flag ",
            quoted(key),
            " set to ",
            shown(key, value)
        ],
        None => text!["the module flag ", quoted(key), " ", merging(key, demand)],
    };
    let option = OPTIONS.iter().find(|known| known.0 == key);
    let setting = match option {
        _ if behaviors_differ => "compiler release",
        Some((_, option)) => option,
        None => "compiler and options",
    };
    let remedy = text![
        "with the same ",
        setting,
        " as ",
        clash.expected.modules[0],
        ", or without LTO"
    ];
    clash.error(Code::ModuleFlagConflict, HAS, describe, remedy)
}

fn merging(key: &str, demand: Demand) -> Text {
    match (demand.behavior, demand.value) {
        (_, Some(value)) => text!["fixed at ", shown(key, value)],
        (MAX, _) => text!["merged to the largest value"],
        (MIN, _) => text!["merged to the smallest value"],
        (other, _) => text!["with the merge behaviour ", other],
    }
}

fn shown(key: &str, value: &FlagValue) -> Text {
    match value {
        FlagValue::Integer { value, .. } => match CODE_MODELS.get(*value as usize) {
            Some(model) if key == "Code Model" => text![model],
            _ => text![value],
        },
        FlagValue::Text(text) => quoted(text),
        FlagValue::List(texts) => listed(texts.iter().map(|text| quoted(text))),
        FlagValue::Node(hash) => format!("a node with the hash {hash:x}").into(),
        FlagValue::Other => text!["a reference"],
    }
}
