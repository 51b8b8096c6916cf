//! The demangler as a library, beside libLLVM's.

use std::fs;
use std::hint::black_box;

use anyhow::{Context, Result, anyhow};
use fastrand::Rng;
use nix::time::ClockId;
use subtarget_rules::Toolchain;
use subtarget_rules::vector::{Demangler, Linear, ParameterKind, Step, VectorFunction};

use super::Bench;
use crate::needs::agree;
use crate::process::{self, clock_seconds};
use crate::table::Row;

const NAMES: usize = 1000;
const FIXED_SHAPES: [&str; 7] = ["bN2", "cN4", "dN8", "dM4", "eN16", "eM8", "nN4"];
const SCALABLE_SHAPES: [&str; 2] = ["sMx", "rNx"];
const SCALARS: [&str; 6] = [
    "sin",
    "powf",
    "exp10",
    "sincos",
    "atan2f",
    "_Z9integratePdi",
];
/// Tokens and types. Each name also has a vector parameter, which comes first.
const PARAMETERS: [(&str, &str); 8] = [
    ("v", "double"),
    ("v", "float"),
    ("v", "i32"),
    ("u", "i64"),
    ("l8", "ptr"),
    ("ln2", "i32"),
    ("ua32", "ptr"),
    ("R4", "ptr"),
];

#[derive(Clone, Copy, PartialEq)]
enum Work {
    /// Names of fixed length, for which libLLVM takes only a parameter count from the type.
    Names,
    /// From the text of the scalar type to the text of the vector type.
    Types,
}

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let row = |work, what: &str| {
        let times = race(bench, work)?;
        Ok(Row::less_cpu(what.to_owned(), "libLLVM", times, 2))
    };
    let rows = [
        row(Work::Names, "Demangling a name in process"),
        row(
            Work::Types,
            "The same, from scalar type to vector type as text",
        ),
    ];
    rows.into_iter().collect()
}

/// CPU seconds a name.
fn race(bench: &Bench, work: Work) -> Result<[f64; 2]> {
    let (mode, rounds) = match work {
        Work::Names => ("names", 1000),
        Work::Types => ("types", 100),
    };
    let mut rng = Rng::with_seed(1);
    let questions: Vec<_> = (0..NAMES).map(|_| question(&mut rng, work)).collect();
    let file = bench.scratch.join("names");
    let lines = questions.iter().map(|(name, ty)| format!("{name}\t{ty}\n"));
    fs::write(&file, lines.collect::<String>())?;
    let mut peer = bench.peers.demangler()?;
    peer.arg(file).args([&rounds.to_string(), mode]);

    let questions: Vec<_> = questions
        .iter()
        .map(|(name, ty)| (name.as_str(), (work == Work::Types).then_some(ty.as_str())))
        .collect();
    let mut demangler = Demangler::new(Toolchain::Llvm22);
    bench.medians(|| {
        let printed = process::stdout(&mut peer)?;
        let mut lines = printed.lines();
        for &(name, scalar_type) in &questions {
            let function = demangler.demangle(name, scalar_type);
            let function = function.map_err(|error| anyhow!("{name} is refused: {error:?}"))?;
            agree(name, Some(meaning(&function).as_str()), lines.next())?;
        }
        let theirs: f64 = lines.next().context("the peer printed no time")?.parse()?;

        let start = clock_seconds(ClockId::CLOCK_THREAD_CPUTIME_ID)?;
        for _ in 0..rounds {
            for &(name, scalar_type) in black_box(&questions) {
                black_box(&demangler.demangle(name, scalar_type));
            }
        }
        let ours = clock_seconds(ClockId::CLOCK_THREAD_CPUTIME_ID)? - start;
        Ok([ours, theirs].map(|seconds| seconds / (rounds * NAMES) as f64))
    })
}

/// A name and its scalar type.
fn question(rng: &mut Rng, work: Work) -> (String, String) {
    let shapes: &[&str] = match work {
        Work::Types if rng.u8(..4) == 0 => &SCALABLE_SHAPES,
        _ => &FIXED_SHAPES,
    };
    let shape = shapes[rng.usize(..shapes.len())];
    let scalar = SCALARS[rng.usize(..SCALARS.len())];
    let result = if rng.bool() { "double" } else { "float" };
    let (mut tokens, mut types) = ("v".to_owned(), result.to_owned());
    for _ in 0..rng.u8(..3) {
        let (token, ty) = PARAMETERS[rng.usize(..PARAMETERS.len())];
        tokens += token;
        types += &format!(", {ty}");
    }
    let mut name = format!("_ZGV{shape}{tokens}_{scalar}");
    if rng.u8(..4) == 0 {
        name += &format!("(vendor_{scalar}_{shape})");
    }
    (name, format!("{result} ({types})"))
}

/// As the peer prints it.
fn meaning(function: &VectorFunction) -> String {
    let name = &function.name;
    let mask = if name.masked { 'M' } else { 'N' };
    let lanes = function.lanes.unwrap_or_default();
    let mut text = format!("{} {} {lanes} {mask}", name.scalar_name, function.symbol);
    for parameter in name.parameters {
        let kind = match parameter.kind {
            ParameterKind::Vector => "v0".to_owned(),
            ParameterKind::Uniform => "u0".to_owned(),
            ParameterKind::Linear(Linear::Plain, Step::Constant(step)) => format!("l{step}"),
            ParameterKind::Linear(Linear::Ref, Step::Constant(step)) => format!("R{step}"),
            unasked => format!("{unasked:?}"),
        };
        text += &format!(" {kind}a{}", parameter.alignment);
    }
    text + " " + function.vector_type.unwrap_or_default()
}
