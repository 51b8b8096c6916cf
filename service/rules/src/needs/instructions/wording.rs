//! Puts what instructions show into words.

use super::program::{Product, Program, Unit};
use super::traps::Trap;
use super::{Cause, Excess};
use crate::finding::Finding;
use crate::ordered::OrderedMap;
use crate::summary::{Module, Startup, Unread};
use crate::symbol_names::{quoted_symbol, shown_symbol};
use crate::wording::{HAS, listed, listed_up_to, shortened, subject};
use crate::{Code, Diagnostic, Severity, Text, text};

const MOST_EXTENSIONS: usize = 8;

/// The baseline as messages mention it.
pub(crate) struct Wanted<'b> {
    pub(crate) name: &'b str,
    /// Such as `-march=x86-64-v2`.
    pub(crate) option: Text,
}

impl Cause<'_> {
    fn finding(&self) -> (Severity, Code) {
        match self {
            Self::Trap(_) | Self::WinsOver(_) => (Severity::Error, Code::ExceedsBaseline),
            Self::Unguarded | Self::BesideATest => (Severity::Error, Code::UnguardedInstructions),
            Self::LikelyTrap(_) => (Severity::Warning, Code::ExceedsBaseline),
            Self::OnlyByAddress | Self::Pervasive => {
                (Severity::Warning, Code::UnguardedInstructions)
            }
            Self::CannotTell => (Severity::Note, Code::DispatchAssumed),
        }
    }
}

/// The first few modules with each cause get a finding each, and the rest share one.
pub(crate) fn findings<'a>(
    program: &Program<'a>,
    excesses: Vec<Excess<'a>>,
    baseline: &Wanted,
) -> Vec<Finding<'a>> {
    const MOST_APART: usize = 8;
    let mut by_cause: OrderedMap<_, Vec<_>> = OrderedMap::default();
    for excess in excesses {
        let cause = std::mem::discriminant(&excess.cause);
        by_cause.entry(cause).or_default().push(excess);
    }
    let mut findings = Vec::new();
    for alike in by_cause.values() {
        let apart = match alike[0].cause {
            Cause::CannotTell => 0,
            _ => MOST_APART,
        };
        let (apart, rest) = alike.split_at(apart.min(alike.len() - 1));
        let groups = apart.chunks(1).chain([rest]);
        findings.extend(groups.map(|group| finding(program, group, baseline)));
    }
    findings
}

/// The first of `excesses` supplies the evidence.
fn finding<'a>(program: &Program<'a>, excesses: &[Excess<'a>], baseline: &Wanted) -> Finding<'a> {
    let modules: Vec<_> = excesses
        .iter()
        .map(|it| program.parts[it.part].module)
        .collect();
    let Excess { cause, witness, .. } = &excesses[0];
    let names = |set| listed_up_to(MOST_EXTENSIONS, program.set.names(set));
    let missing = names(excesses.iter().map(|it| it.missing).collect());
    let lacks = text![
        missing,
        ", which the baseline ",
        shortened(baseline.name),
        " lacks"
    ];
    let (needs, uses) = (["needs", "need"], ["uses", "use"]);
    let (verb, reason) = match cause {
        Cause::Trap(Trap {
            is_from_constructor: true,
            ..
        }) => (needs, text![", in code that a constructor always runs"]),
        Cause::Trap(_) => (needs, text![", in code that always runs"]),
        Cause::WinsOver(loser) => {
            let loser = program.parts[*loser].module;
            (
                needs,
                text![", in an inline function that replaces the copy in ", loser],
            )
        }
        Cause::Unguarded => (
            uses,
            text![", and nothing that leads there tests the processor"],
        ),
        Cause::BesideATest => (
            uses,
            text![", out of the reach of the link's tests of the processor"],
        ),
        Cause::LikelyTrap(_) => (
            uses,
            text![", in a function that a constructor always calls"],
        ),
        Cause::OnlyByAddress => (
            uses,
            text![", with no test of the processor, in code that no direct call reaches"],
        ),
        Cause::Pervasive => (
            uses,
            text![", in too many functions for a choice at run time"],
        ),
        Cause::CannotTell => (uses, text!["; that code is taken to be chosen at run time"]),
    };
    let message = text![subject(&modules, verb), " ", lacks, reason];
    let rebuild = text!["rebuild ", listed(&modules), " with ", baseline.option];
    let help = match cause {
        Cause::Trap(_) => text![
            rebuild,
            ", or raise the baseline; --dispatched does not excuse code that always runs"
        ],
        Cause::LikelyTrap(_) => text![
            "move the constructor to a file that is built with ",
            baseline.option,
            "; --dispatched does not excuse a constructor"
        ],
        Cause::WinsOver(_) => text![
            "give the inline functions of ",
            listed(&modules),
            " internal linkage or a namespace of their own, or rebuild with ",
            baseline.option,
            "; --dispatched does not excuse a shared copy"
        ],
        Cause::CannotTell => text!["if it is, --dispatched drops this note; if not, ", rebuild],
        _ => text![
            rebuild,
            "; if the code is chosen at run time, name its file with --dispatched"
        ],
    };
    let (severity, code) = cause.finding();
    let mut diagnostic = Diagnostic::note(code, message).with_help(help);
    diagnostic.severity = severity;
    let place = match modules.len() {
        1 => Text::default(),
        _ => text![" of ", modules[0]],
    };
    diagnostic.notes.push(text![
        function(&witness.function),
        place,
        " has ",
        witness.mnemonic,
        " (",
        names(witness.extensions),
        ") at offset ",
        format!("{:#x}", witness.offset)
    ]);
    if let Cause::Trap(trap) | Cause::LikelyTrap(trap) = cause {
        diagnostic.notes.push(calls(trap));
    }
    Finding::new(diagnostic, modules)
}

fn function(name: &str) -> Text {
    match name.starts_with("0x") {
        true => text!["the function at ", shortened(name)],
        false => quoted_symbol(name),
    }
}

fn calls(trap: &Trap) -> Text {
    let names = trap
        .calls
        .iter()
        .map(|name| name.map_or_else(|| "…".into(), shown_symbol));
    let root = if trap.is_from_constructor {
        "the constructor "
    } else {
        ""
    };
    let how = match trap.is_on_every_path {
        true => "",
        false => ", which was compiled for a newer processor throughout",
    };
    text!["always run: ", root, Text::join(names, " → "), how]
}

/// The modules with code that could not be read.
pub(crate) fn unread<'a>(program: &Program<'a>, baseline: &Wanted) -> Option<Finding<'a>> {
    let unread = program
        .ids()
        .filter_map(|id| Some((program.parts[id].module, program.why_unread(id)?)));
    let (modules, reasons): (Vec<Module>, Vec<_>) = unread.unzip();
    let reason = match reasons.first()? {
        Unread::Function(name) => text![
            function(name),
            " of ",
            modules[0],
            " reaches bytes that are no known instruction"
        ],
        Unread::Module => text![
            modules[0],
            " is packed, or the tables that locate its code are damaged"
        ],
    };
    let message = text![
        subject(&modules, HAS),
        " code that cannot be read, so nothing shows that it runs on ",
        shortened(baseline.name)
    ];
    let help =
        "check the objects that it was made from, or allow this finding if the bytes are data";
    let mut warning = Diagnostic::warning(Code::BaselineUnverified, message).with_help(help);
    warning.notes.push(reason);
    Some(Finding::new(warning, modules))
}

/// The dispatched modules for LTO whose constructors will be compiled for a newer processor.
pub(crate) fn unread_constructors<'a>(
    program: &Program<'a>,
    baseline: &Wanted,
) -> Option<Finding<'a>> {
    let excused = program.ids().filter(|&id| {
        program.parts[id].is_dispatched && program.declares_more[id] && program.is_unread(id)
    });
    let mut modules: Vec<_> = excused.map(|id| program.parts[id].module).collect();
    modules.retain(|&module| program.code.startup(module) == Startup::RunsConstructors);
    let message = text![
        subject(&modules, HAS),
        " a constructor that LTO will compile for a newer processor than ",
        shortened(baseline.name),
        ", and that runs before any test"
    ];
    let help = text![
        "compile ",
        listed(&modules),
        " without -flto, so that the instructions can be read; --dispatched does not excuse a constructor"
    ];
    let warning = Diagnostic::warning(Code::BaselineUnverified, message).with_help(help);
    (!modules.is_empty()).then(|| Finding::new(warning, modules))
}

/// The libraries that change how the whole process computes, and the start file that would make
/// one do so.
pub(crate) fn flushed_denormals<'a>(program: &Program<'a>) -> Option<Finding<'a>> {
    let makes_a_library = program.is_link && program.product == Product::Library;
    let suspects = program.ids().filter(|&id| {
        let part = &program.parts[id];
        let is_only_start_up_code =
            || part.unit == Unit::LooseObjects && program.definitions(id).next().is_none();
        match program.is_finished(id) {
            true => !part.is_runtime,
            false => makes_a_library && is_only_start_up_code(),
        }
    });
    let mut modules: Vec<_> = suspects.map(|id| program.parts[id].module).collect();
    modules.retain(|&module| program.code.startup(module) == Startup::FlushesDenormals);
    let message = text![
        subject(&modules, HAS),
        " start-up code that makes the whole process flush denormals to zero"
    ];
    let help = "link a shared library without -ffast-math, -Ofast and -funsafe-math-optimizations; \
        compiling with them is harmless";
    let warning = Diagnostic::warning(Code::DenormalsFlushed, message).with_help(help);
    (!modules.is_empty()).then(|| Finding::new(warning, modules))
}
