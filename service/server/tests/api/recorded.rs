//! The guard on `subtarget_rules::VERSION`: an answer must not change while cache keys stay.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use prost::Message;
use subtarget_proto::v1::resolve_library_attributes_request::Step;
use subtarget_proto::{Query, v1};
use subtarget_server::{answer_locally, toolchains};

use crate::harness::text;

const BINARIES: [&str; 8] = [
    "aarch64.o",
    "arm.o",
    "bsd.a",
    "debug.bc",
    "kernels.bc",
    "riscv.o",
    "split.bc",
    "versions.so",
];
const BASELINES: [&str; 5] = ["", "rv64gc", "rva23u64", "x86-64-v2", "cortex-a53"];
const TRIPLES: [&str; 6] = [
    "riscv32",
    "riscv64-linux",
    "x86_64-linux",
    "arm64-linux",
    "amdgcn--amdhsa",
    "r600--",
];
const CPUS: [&str; 9] = [
    "",
    "native",
    "sifive-u74",
    "znver4",
    "neoverse-v2",
    "gfx90a:xnack+",
    "gfx1100",
    "cypress",
    "znvr",
];
const FEATURES: [&str; 6] = [
    "",
    "+v,-c",
    "+d,+zfinx",
    "+avx512f,-sse4.2",
    "+sve2,+bti",
    "+wavefrontsize64",
];

/// One hash for each kind of answer.
#[derive(Default)]
struct Answers(std::collections::BTreeMap<&'static str, blake3::Hasher>);

impl Answers {
    fn ask<Q: Query>(&mut self, request: Q) {
        // Refusals are never cached.
        let answer = answer_locally(request, &[]).map(|response| response.encode_to_vec());
        self.add(
            Q::PATH.rsplit('/').next().unwrap(),
            &answer.unwrap_or_default(),
        );
    }

    fn add(&mut self, kind: &'static str, bytes: &[u8]) {
        self.0
            .entry(kind)
            .or_default()
            .update(&bytes.len().to_le_bytes())
            .update(bytes);
    }

    fn ask_about_files(&mut self, toolchain: &str, files: &[v1::Module]) {
        let toolchain = || toolchain.to_owned();
        for first in files {
            let module = || Some(first.clone());
            self.ask(v1::InspectModulesRequest {
                modules: vec![first.clone()],
            });
            self.ask(v1::ComputeKernelLayoutRequest {
                toolchain: toolchain(),
                module: module(),
                cpu: String::new(),
            });
            for step in [Step::LinkBuiltin, Step::Relax] {
                let options = Some(v1::FloatOptions {
                    unsafe_math: true,
                    denormal_f32: "preserve-sign".into(),
                    ..Default::default()
                });
                self.ask(v1::ResolveLibraryAttributesRequest {
                    toolchain: toolchain(),
                    library: module(),
                    options,
                    step: step.into(),
                });
            }
            for (second, baseline) in files
                .iter()
                .zip(BASELINES.iter().cycle())
                .chain(BASELINES.iter().map(|baseline| (first, baseline)))
            {
                let (modules, baseline) =
                    (vec![first.clone(), second.clone()], baseline.to_string());
                let inputs = modules.iter().map(|module| v1::LinkInput {
                    module: Some(module.clone()),
                    ..Default::default()
                });
                self.ask(v1::CheckLinkRequest {
                    toolchain: toolchain(),
                    inputs: inputs.collect(),
                    undefined: vec![],
                    baseline: baseline.clone(),
                });
                self.ask(v1::ResolveAttributeSectionsRequest {
                    toolchain: toolchain(),
                    modules: modules.clone(),
                });
                self.ask(v1::MergeTargetFeaturesRequest {
                    toolchain: toolchain(),
                    modules,
                    baseline,
                });
            }
        }
    }

    fn ask_about_targets(&mut self, toolchain: &str) {
        let attributes = |pairs: &[(&str, &str)]| {
            pairs
                .iter()
                .map(|&(key, value)| (key.into(), value.into()))
                .collect()
        };
        for (triple, cpu) in TRIPLES
            .iter()
            .flat_map(|triple| CPUS.map(|cpu| (*triple, cpu)))
        {
            for features in FEATURES {
                self.ask(v1::ComputeTargetAbiRequest {
                    toolchain: toolchain.into(),
                    triple: triple.into(),
                    cpu: cpu.into(),
                    features: vec![features.into()],
                    ..Default::default()
                });
                self.ask(v1::CheckInliningRequest {
                    toolchain: toolchain.into(),
                    triple: triple.into(),
                    caller: attributes(&[("target-cpu", cpu), ("no-nans-fp-math", "true")]),
                    callee: attributes(&[("target-features", features)]),
                });
            }
        }
    }

    fn ask_about_vector_names(&mut self, toolchain: &str) {
        for mangled in [
            "_ZGVdN4v_sin",
            "_ZGVsMxvl4a16_f",
            "_ZGVrNxvu_f(g)",
            "_ZGVnN1l0_f",
            "_ZGVZ4mainE1x",
        ] {
            let types = [
                "",
                "double (double)",
                "{float, float} (float, ptr)",
                "double",
            ];
            let names = types.map(|scalar_type| v1::VectorName {
                mangled: mangled.into(),
                scalar_type: scalar_type.into(),
            });
            self.ask(v1::DemangleVectorNamesRequest {
                toolchain: toolchain.into(),
                names: names.into(),
                describe: true,
            });
        }
        let signatures = (0..12).map(|number| v1::VectorSignature {
            scalar_name: "f".into(),
            isa: number % 9,
            lanes: 4,
            parameters: vec![v1::VectorParameter {
                kind: number,
                step_or_position: number % 2,
                alignment: 8,
            }],
            ..Default::default()
        });
        self.ask(v1::MangleVectorNamesRequest {
            toolchain: toolchain.into(),
            functions: signatures.collect(),
        });
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn files() -> Vec<v1::Module> {
    let binary = |name: &str| {
        let bytes =
            std::fs::read(in_repository("service/readers/tests/fixtures").join(name)).unwrap();
        v1::Module {
            name: name.into(),
            source: Some(v1::module::Source::Content(bytes.into())),
        }
    };
    let riscv = [
        ("lp64d", "rv64i2p1_f2p2_d2p2_v1p0"),
        ("lp64", "rv64i2p1_zfinx1p0"),
        ("lp64e", "rv64e2p0_c2p0"),
    ];
    let riscv = riscv
        .map(|(abi, isa)| crate::harness::riscv(abi).replace("rv64i2p1_f2p2_d2p2_zicsr2p0", isa));
    let others = TRIPLES
        .into_iter()
        .zip([
            "",
            "sifive-u74",
            "znver4",
            "neoverse-v2",
            "gfx90a",
            "cypress",
        ])
        .map(|(triple, cpu)| {
            format!(
                r#"target triple = "{triple}"
            declare void @_ZGVbN2v_sin()
            define void @f() "target-cpu"="{cpu}" {{ call void @_ZGVbN2v_sin() ret void }}
            !llvm.module.flags = !{{!0, !1}}
            !0 = !{{i32 8, !"cf-protection-branch", i32 1}}
            !1 = !{{i32 1, !"wchar_size", i32 2}}"#
            )
        });
    let texts = riscv
        .into_iter()
        .chain(others)
        .map(|module| text("m.ll", &module));
    BINARIES.map(binary).into_iter().chain(texts).collect()
}

#[test]
fn answers_change_only_together_with_a_version() {
    let mut answers = Answers::default();
    for toolchain in toolchains() {
        answers.ask_about_files(toolchain, &files());
        answers.ask_about_targets(toolchain);
        answers.ask_about_vector_names(toolchain);
        let table = format!(
            "service/rules/src/target/tables/{}.rs",
            toolchain.replace('-', "")
        );
        answers.add("tables", &std::fs::read(in_repository(&table)).unwrap());
    }
    let heading = format!(
        "readers {}, rules {}\n",
        subtarget_readers::VERSION,
        subtarget_rules::VERSION
    );
    let mut current = heading.clone();
    for (kind, hasher) in answers.0 {
        writeln!(current, "{} {kind}", &hasher.finalize().to_hex()[..16]).unwrap();
    }

    let path = in_repository("service/server/tests/api/recorded.txt");
    let recorded = std::fs::read_to_string(&path).unwrap_or_default();
    if recorded.starts_with(&heading) {
        let advice =
            "raise subtarget_rules::VERSION, or delete recorded.txt if only the questions changed";
        assert_eq!(current, recorded, "answers changed: {advice}");
    } else {
        std::fs::write(&path, current).unwrap();
        panic!(
            "recorded the answers of a new version; commit {}",
            path.display()
        );
    }
}
