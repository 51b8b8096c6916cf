//! Builds files in a folder, and asks about them.

use std::path::PathBuf;
use std::process::Command;

use subtarget_proto::v1::link_options::Output;
use subtarget_proto::v1::module::Source;
use subtarget_proto::{Query, v1};
use subtarget_server::answer_locally;
use tempfile::TempDir;

pub(crate) const SILENT: [&str; 0] = [];

/// With `-mavx`, every path through this has AVX code.
pub(crate) const SCALE: &str = "double scale(double x) { return x * 2.5 + 1; }";
pub(crate) const ALWAYS: &str =
    "double scale(double); int main(int n, char **v) { return scale(n) < 0; }";
pub(crate) const SOMETIMES: &str =
    "double scale(double); int main(int n, char **v) { return n > 1 && scale(n) < 0; }";
/// Defines `static int ask(void)`.
pub(crate) const CPUID: &str = r#"static inline int ask(void) {
    int a = 1, b, c = 0, d; __asm__ volatile("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
    return c >> 28 & 1; }"#;

pub(crate) struct Build {
    folder: TempDir,
    compiler: &'static str,
    baseline: &'static str,
}

impl Build {
    pub(crate) fn new(compiler: &'static str, baseline: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            folder,
            compiler,
            baseline,
        }
    }

    pub(crate) fn x86() -> Self {
        Self::new("cc", "x86-64")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a command line, in which `cc` stands for the compiler.
    pub(crate) fn run(&self, line: &str) -> &Self {
        let mut words = line.split_whitespace();
        let program = words
            .next()
            .map(|it| if it == "cc" { self.compiler } else { it });
        let mut command = Command::new(program.unwrap());
        let done = command
            .args(words)
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(
            done.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        self
    }

    /// Makes `STEM.o`.
    pub(crate) fn compile(&self, stem: &str, flags: &str, source: &str) -> &Self {
        std::fs::write(self.path(&format!("{stem}.c")), source).unwrap();
        self.run(&format!("cc -O2 -fPIC -c {stem}.c {flags}"))
    }

    /// Code that is read on demand must give the answer that the whole record gives.
    pub(crate) fn ask<Q: Query + Clone>(&self, mut request: Q) -> Q::Response
    where
        Q::Response: PartialEq + std::fmt::Debug,
    {
        let paths: Vec<_> = request
            .modules_mut()
            .iter()
            .map(|it| self.path(&it.name))
            .collect();
        let on_demand = answer_locally(request.clone(), &paths).unwrap();
        for (module, path) in request.modules_mut().into_iter().zip(paths) {
            module.source = Some(Source::Content(std::fs::read(path).unwrap().into()));
        }
        assert_eq!(answer_locally(request, &[]).unwrap(), on_demand);
        on_demand
    }

    /// The line has file names, `-shared`, and last `--wrap=NAME`. `+` before a name marks it as dispatched, as a
    /// whole or `ARCHIVE(MEMBERS)`, and `~` as the runtime.
    pub(crate) fn diagnostics(&self, line: &str) -> Vec<v1::Diagnostic> {
        let inputs = line
            .split(' ')
            .filter(|word| !word.starts_with('-'))
            .map(|word| {
                let name = word.trim_start_matches(['+', '~']).trim_end_matches(')');
                let (name, members) = name
                    .split_once('(')
                    .map_or((name, None), |it| (it.0, Some(it.1)));
                v1::LinkInput {
                    module: Some(module(name)),
                    dispatched: word.starts_with('+') && members.is_none(),
                    dispatched_members: members.into_iter().map(Into::into).collect(),
                    runtime: word.starts_with('~'),
                    ..Default::default()
                }
            });
        let output = if line.contains("-shared") {
            Output::Shared
        } else {
            Output::Pie
        };
        let request = v1::CheckLinkRequest {
            inputs: inputs.collect(),
            baseline: self.baseline.into(),
            options: Some(v1::LinkOptions {
                output: output.into(),
                wrap: line.split("--wrap=").skip(1).map(Into::into).collect(),
                ..Default::default()
            }),
            ..Default::default()
        };
        self.ask(request).diagnostics
    }

    pub(crate) fn check(&self, line: &str) -> Vec<String> {
        gist(&self.diagnostics(line))
    }

    pub(crate) fn merged(&self, names: &str, baseline: &str) -> v1::MergeTargetFeaturesResponse {
        self.ask(v1::MergeTargetFeaturesRequest {
            modules: names.split(' ').map(module).collect(),
            baseline: baseline.into(),
            ..Default::default()
        })
    }

    pub(crate) fn merge(&self, names: &str) -> Vec<String> {
        gist(&self.merged(names, self.baseline).diagnostics)
    }
}

pub(crate) fn module(name: &str) -> v1::Module {
    v1::Module {
        name: name.into(),
        source: None,
    }
}

/// Lines such as `Error exceeds-baseline a.o`. Findings about CET and LTO are left out.
pub(crate) fn gist(diagnostics: &[v1::Diagnostic]) -> Vec<String> {
    let relevant = diagnostics
        .iter()
        .filter(|it| !["protection-dropped", "libcalls-unverified"].contains(&&*it.code));
    let line =
        |it: &v1::Diagnostic| format!("{:?} {} {}", it.severity(), it.code, it.modules.join(" "));
    relevant.map(line).collect()
}
