//! What the fuzz targets share: reading a file every way, and asking every rule about it.

use std::cell::RefCell;
use std::hint::black_box;

use serde::{Deserialize, Serialize};
use subtarget_readers::{Facts, Kinds, Reader};
use subtarget_rules::check::link::{InputState, Link, LinkInput, Linker, Options, OutputKind};
use subtarget_rules::check::{attributes, merge};
use subtarget_rules::function::{FloatOptions, LibraryStep, check_inlining, resolve_library};
use subtarget_rules::summary::{
    Assumptions, AssumptionsByInput, CodeRecord, DecodedCode, FileSummary, FunctionTable,
    Interfaces, Module, References, Symbols, from_bytes, to_bytes,
};
use subtarget_rules::{Diagnostic, Toolchain, kernel};

/// A file's records, as one value to store.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Records {
    summary: FileSummary,
    functions: Vec<FunctionTable>,
    symbols: Vec<Symbols>,
    references: Vec<References>,
    code: Vec<CodeRecord>,
    interfaces: Vec<Interfaces>,
    assumptions: Vec<Assumptions>,
}

impl From<Facts> for Records {
    fn from(facts: Facts) -> Self {
        Self {
            summary: facts.summary,
            functions: facts.functions,
            symbols: facts.link_symbols,
            references: facts.references,
            code: facts.code,
            interfaces: facts.interfaces,
            assumptions: facts.assumptions,
        }
    }
}

impl Records {
    /// The server checks this much before it uses a file's records together.
    pub fn cover_every_module(&self) -> bool {
        let counts = [
            self.functions.len(),
            self.symbols.len(),
            self.references.len(),
            self.code.len(),
            self.interfaces.len(),
            self.assumptions.len(),
        ];
        counts.iter().all(|&it| it == self.summary.modules.len())
    }
}

/// A rule refuses a baseline for another machine, so each machine needs its own.
const BASELINES: [&str; 8] = [
    "",
    "rv64gc",
    "rv32imc",
    "x86-64-v2",
    "i686",
    "cortex-a53",
    "cortex-m0",
    "gfx90a",
];

const LINKERS: [Linker; 3] = [Linker::Gnu, Linker::Lld, Linker::Mold];

thread_local! {
    static SEASONED: RefCell<Reader> = RefCell::default();
}

/// Neither earlier files, nor the parts asked for, nor storing may change what a file says.
pub fn check_file(bytes: &[u8]) {
    let summary_only = Reader::default().read(bytes, Kinds::NONE);
    let Ok(summary_only) = summary_only else {
        assert!(SEASONED.with_borrow_mut(|reader| reader.read(bytes, Kinds::ALL).is_err()));
        return;
    };
    let Ok(facts) = SEASONED.with_borrow_mut(|reader| reader.read(bytes, Kinds::ALL)) else {
        return;
    };
    assert_eq!(facts.summary, summary_only.summary);
    let records = Records::from(facts);
    assert_eq!(from_bytes(&to_bytes(&records)).as_ref(), Some(&records));
    ask_every_rule(&records, bytes.len());
}

/// `choice` picks the options, which keeps one run short.
pub fn ask_every_rule(records: &Records, choice: usize) {
    let Records {
        summary,
        functions,
        interfaces,
        ..
    } = records;
    let toolchain = Toolchain::ALL[choice % Toolchain::ALL.len()];
    let baseline = BASELINES[choice % BASELINES.len()];

    judge(toolchain, records, baseline);
    let assumptions = AssumptionsByInput(&[&records.assumptions[..]; 2]);
    for linker in LINKERS {
        let resolved = attributes::resolve(linker, None, toolchain, &[summary; 2], assumptions);
        if let Ok(resolved) = resolved {
            render(&resolved.diagnostics);
        }
    }
    black_box(kernel::lay_out_kernels(summary, interfaces).ok());
    let options = FloatOptions {
        unsafe_math: true,
        denormal: "preserve-sign",
        ..FloatOptions::default()
    };
    for step in [LibraryStep::LinkBuiltin, LibraryStep::Relax] {
        if let Ok(library) = resolve_library(toolchain, summary, functions, options, step) {
            render(&library.diagnostics);
        }
    }
    for module in summary.modules_at(0) {
        inline(toolchain, module);
    }
}

/// Asks the two questions that take a baseline.
pub fn judge(toolchain: Toolchain, records: &Records, baseline: &str) {
    let code = DecodedCode::new([&records.code[..]]);
    let assumptions = AssumptionsByInput(&[&records.assumptions]);
    let input = merge::MergeInput {
        summary: &records.summary,
        symbols: &records.symbols,
        dispatched: Default::default(),
    };
    if let Ok(merged) = merge::merge(toolchain, &[input], baseline, &code, assumptions) {
        render(&merged.diagnostics);
        for overrides in &merged.overrides {
            black_box(overrides.named(&records.functions[overrides.module.index]));
        }
    }
    link(toolchain, records, baseline);
}

/// Links the file with itself, lazily with some of its own symbols undefined and then whole.
fn link(toolchain: Toolchain, records: &Records, baseline: &str) {
    let Records {
        summary,
        functions,
        symbols,
        references,
        code,
        assumptions,
        ..
    } = records;
    let names = symbols.iter().flat_map(|symbols| symbols.table.iter());
    let undefined: Vec<_> = names.take(2).map(|(name, _)| name.to_owned()).collect();
    let code = DecodedCode::new([&code[..]; 2]);
    let linkers = LINKERS.map(Some).into_iter().chain([None]);
    for (linker, whole_archive) in linkers.flat_map(|it| [(it, false), (it, true)]) {
        let input = LinkInput {
            summary,
            symbols,
            functions,
            references,
            state: InputState {
                whole_archive,
                lazy: true,
                ..InputState::default()
            },
        };
        let link = Link {
            toolchain,
            linker,
            options: Options {
                output: OutputKind::Pie,
                gc_sections: whole_archive,
                ..Options::default()
            },
            inputs: &[input, input],
            undefined: &undefined,
            baseline,
            assumptions: AssumptionsByInput(&[&assumptions[..]; 2]),
            ..Link::default()
        };
        if let Ok(verdict) = link.check(&code) {
            render(&verdict.diagnostics);
        }
    }
}

fn inline(toolchain: Toolchain, module: Module) {
    if let Some(ir) = module.ir()
        && let [caller, .., callee] = &ir.groups[..]
    {
        let verdict = check_inlining(
            toolchain,
            &ir.triple,
            &caller.attributes,
            &callee.attributes,
        );
        black_box(verdict.ok());
    }
}

fn render(diagnostics: &[Diagnostic]) {
    for found in diagnostics {
        let texts = [&found.message, &found.help].into_iter();
        for text in texts.chain(&found.modules).chain(&found.notes) {
            black_box(text.render(&["file"]));
        }
    }
}
